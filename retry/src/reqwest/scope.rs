//! What the code below an attempt can learn of it, and report to it, while it is polled.
//!
//! reqwest's retry classifier has no other way to reach its request. Stacked middleware could
//! use an extension instead, at the price of two allocations on every call.

use std::cell::Cell;
use std::marker::PhantomData;

use http::Extensions;

#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    /// The address of the attempt's extensions, which every middleware below it shares.
    call: usize,
    /// What was handed to reqwest, which tells the first hop from later ones.
    pub(super) sent: Sent,
    pub(super) redirected: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    pub(super) stream: bool,
    pub(super) get: bool,
}

thread_local! {
    static CURRENT: Cell<Scope> = const { Cell::new(Scope::NONE) };
}

impl Scope {
    const NONE: Self = Self {
        call: 0,
        sent: Sent {
            stream: false,
            get: false,
        },
        redirected: false,
    };

    #[inline]
    pub(super) fn new(extensions: &Extensions) -> Self {
        Self {
            call: std::ptr::from_ref(extensions).addr(),
            ..Self::NONE
        }
    }

    /// Whether one of our middlewares further up is retrying this very call.
    #[inline]
    pub(super) fn is_entered(self) -> bool {
        CURRENT.get().call == self.call
    }

    /// It gives a guard, since a closure would take a copy of the request or of the response.
    #[inline]
    pub(super) fn enter(&mut self) -> Entered<'_> {
        Entered {
            outer: CURRENT.replace(*self),
            scope: self,
            not_send: PhantomData,
        }
    }
}

/// Changes the scope of the attempt that is being polled.
#[inline]
pub(super) fn update(change: impl FnOnce(&mut Scope)) {
    let mut scope = CURRENT.get();
    change(&mut scope);
    CURRENT.set(scope);
}

/// Restores the outer scope, even after a panic.
#[must_use]
pub(super) struct Entered<'a> {
    outer: Scope,
    scope: &'a mut Scope,
    /// So that a future which kept it across an await would not compile.
    not_send: PhantomData<*const ()>,
}

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.scope = CURRENT.replace(self.outer);
    }
}
