//! The concurrency budget's counts.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug, Default)]
pub(super) struct Slots {
    in_flight: AtomicU32,
    retries: AtomicU32,
}

impl Slots {
    #[inline]
    pub(super) fn attempt_started(&self) {
        self.in_flight.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn attempt_ended(&self) {
        self.in_flight.fetch_sub(1, Relaxed);
    }

    pub(super) fn limit(&self, percent: f64, minimum: u32) -> u32 {
        minimum.max((percent * f64::from(self.in_flight()) / 100.0) as u32)
    }

    pub(super) fn try_take(&self, limit: u32) -> bool {
        let take = |retries: u32| (retries < limit).then(|| retries + 1);
        self.retries.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    #[inline]
    pub(super) fn give_back(&self) {
        self.retries.fetch_sub(1, Relaxed);
    }

    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight.load(Relaxed)
    }

    pub(super) fn retries(&self) -> u32 {
        self.retries.load(Relaxed)
    }
}
