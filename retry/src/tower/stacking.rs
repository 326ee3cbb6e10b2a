//! How a [`RetryLayer`](super::RetryLayer) knows that another is retrying its request.
//!
//! A request of any type has no room for a mark, so the upper layer marks the thread while it calls
//! down. That alone would also catch a call that the service in between makes on the side. A layer
//! of the same stack differs in that the upper one also made it ready.

use std::cell::Cell;
use std::sync::Arc;
use std::thread::LocalKey;

use crate::Policy;

thread_local! {
    /// Whether a layer is asking the service below for readiness.
    static READYING: Cell<bool> = const { Cell::new(false) };
    /// The address of the policy whose layer is handing an attempt down.
    static CALLING: Cell<usize> = const { Cell::new(0) };
}

#[inline]
pub(super) fn readying<T>(poll: impl FnOnce() -> T) -> T {
    marked(&READYING, true, poll)
}

#[inline]
pub(super) fn calling<T>(policy: usize, call: impl FnOnce() -> T) -> T {
    marked(&CALLING, policy, call)
}

#[inline]
pub(super) fn is_readied_from_above() -> bool {
    READYING.get()
}

/// Whether a layer that is called now should leave the retrying to one above it.
#[inline]
pub(super) fn is_retried_above(policy: &Policy, was_readied_from_above: bool) -> bool {
    let above = CALLING.get();
    above != 0 && (was_readied_from_above || above == address(policy))
}

#[inline]
pub(super) fn address(policy: &Policy) -> usize {
    Arc::as_ptr(&policy.shared).addr()
}

#[inline]
fn marked<M: Copy, T>(key: &'static LocalKey<Cell<M>>, mark: M, run: impl FnOnce() -> T) -> T {
    let _restore = Restore(key, key.replace(mark));
    run()
}

/// Puts a mark back as it was, even after a panic.
struct Restore<M: Copy + 'static>(&'static LocalKey<Cell<M>>, M);

impl<M: Copy> Drop for Restore<M> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}
