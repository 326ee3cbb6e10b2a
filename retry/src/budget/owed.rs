//! Waits that throttled calls could not take themselves, and have left to the calls after them.
//!
//! A closure's future has no room for an `Ok` that it must hand back, so that call cannot be
//! deferred. Its worker would call again at once, and so it is the next call that waits.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::MOST_DEFERRED;
use crate::time::Time;

#[derive(Debug, Default)]
pub(crate) struct OwedWaits {
    count: AtomicU32,
    /// When the newest of them ends, which stands for all.
    until: AtomicU64,
}

impl OwedWaits {
    #[inline]
    pub(crate) fn is_any(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub(crate) fn add(&self, until: Time) {
        self.until.store(until.as_nanos(), Relaxed);
        let add = |count: u32| (count < MOST_DEFERRED).then(|| count + 1);
        let _ = self.count.fetch_update(Relaxed, Relaxed, add);
    }

    /// Takes one, and says when it ends. All lapse once that has passed.
    pub(crate) fn take(&self, now: Time) -> Option<Time> {
        let until = Time::from_nanos(self.until.load(Relaxed));
        let take = |count: u32| count.checked_sub(if until > now { 1 } else { count });
        let before = self.count.fetch_update(Relaxed, Relaxed, take).ok()?;
        (before > 0 && until > now).then_some(until)
    }
}
