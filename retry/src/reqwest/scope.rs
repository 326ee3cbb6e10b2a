//! What the code below an attempt can learn of it, and report to it, while it is polled.
//!
//! A redirect policy has no other way to reach its request. Stacked middleware could use an
//! extension instead, at the price of two allocations on every call.

use std::cell::Cell;

use http::Extensions;

#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    /// The address of the attempt's extensions, which every middleware below it shares.
    call: usize,
    pub(super) redirected: bool,
}

thread_local! {
    static CURRENT: Cell<Scope> = const { Cell::new(Scope { call: 0, redirected: false }) };
}

impl Scope {
    #[inline]
    pub(super) fn new(extensions: &Extensions) -> Self {
        Self {
            call: std::ptr::from_ref(extensions).addr(),
            redirected: false,
        }
    }

    /// Whether one of our middlewares further up is retrying this very call.
    #[inline]
    pub(super) fn is_entered(self) -> bool {
        CURRENT.get().call == self.call
    }

    #[inline]
    pub(super) fn enter<R>(&mut self, poll: impl FnOnce() -> R) -> R {
        let _leave = Leave {
            outer: CURRENT.replace(*self),
            scope: self,
        };
        poll()
    }
}

pub(super) fn note_redirect() {
    CURRENT.set(Scope {
        redirected: true,
        ..CURRENT.get()
    });
}

/// Restores the outer scope, even after a panic.
struct Leave<'a> {
    outer: Scope,
    scope: &'a mut Scope,
}

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.scope = CURRENT.replace(self.outer);
    }
}
