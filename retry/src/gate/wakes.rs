//! Waking held calls, which must never happen under a lock.
//!
//! Waking, cloning or dropping a waker can run any code, a call into the same policy included. So
//! a held call owns its waker, and the gate has only a weak handle, which is inert under a lock.

use std::sync::Weak;
use std::task::Waker;

pub(super) type WakerHandle = Weak<Waker>;

/// Calls to wake, in order, once no lock is held.
#[derive(Debug, Default)]
#[must_use]
pub(crate) struct Wakes(pub(super) Vec<WakerHandle>);

impl Wakes {
    pub(crate) fn append(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// A waker that is gone was dropped with its call, or by a poll that will see the change.
    pub(crate) fn wake(self) {
        for waker in self.0.iter().filter_map(Weak::upgrade) {
            waker.wake_by_ref();
        }
    }
}
