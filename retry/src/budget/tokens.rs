//! A bucket of tokens that threads share without a lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::time::Time;

/// Tokens are counted in millionths, so that ten earnings of 0.1 make exactly one.
pub(super) const TOKEN: u64 = 1_000_000;

pub(crate) fn millionths(tokens: f64) -> u64 {
    (tokens * TOKEN as f64).round() as u64
}

#[derive(Debug, Default)]
pub(crate) struct Tokens {
    level: AtomicU64,
    capacity: AtomicU64,
    reward: AtomicU64,
    refilled_at: AtomicU64,
}

impl Tokens {
    /// Changes the size. The level stays, as far as it fits, unless `fill` is set.
    pub(crate) fn configure(&self, capacity: f64, reward: f64, fill: bool) {
        let capacity = millionths(capacity);
        self.capacity.store(capacity, Relaxed);
        self.reward.store(millionths(reward), Relaxed);
        if fill {
            self.level.store(capacity, Relaxed);
        } else {
            self.level.fetch_min(capacity, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn earn_reward(&self) {
        self.earn(self.reward.load(Relaxed));
    }

    /// A full bucket, as in a healthy service, is only read, so threads do not contend for it.
    #[inline]
    pub(crate) fn earn(&self, amount: u64) {
        let capacity = self.capacity.load(Relaxed);
        let _ = self.level.fetch_update(Relaxed, Relaxed, |level| {
            (level < capacity).then(|| level.saturating_add(amount).min(capacity))
        });
    }

    /// Adds what `per_second` has earned since the last refill.
    pub(crate) fn refill(&self, per_second: f64, now: Time) {
        let last = Time::from_nanos(self.refilled_at.fetch_max(now.as_nanos(), Relaxed));
        self.earn(millionths(per_second * now.since(last).as_secs_f64()));
    }

    /// Takes `amount` if it is all there, and leaves more than the share `spared` of the bucket.
    pub(crate) fn try_spend(&self, amount: u64, spared: Option<f64>) -> bool {
        let least = spared.map_or(0, |share| {
            (share * self.capacity.load(Relaxed) as f64) as u64 + 1
        });
        let spend = |level: u64| level.checked_sub(amount).filter(|&left| left >= least);
        self.level.fetch_update(Relaxed, Relaxed, spend).is_ok()
    }

    /// Takes `amount`, or what is left, and says whether more than half of the bucket remains.
    pub(crate) fn drain_stays_above_half(&self, amount: u64) -> bool {
        let drain = |level: u64| level.saturating_sub(amount);
        let (Ok(before) | Err(before)) = self
            .level
            .fetch_update(Relaxed, Relaxed, |level| Some(drain(level)));
        drain(before) > self.half()
    }

    pub(crate) fn is_above_half(&self) -> bool {
        self.level.load(Relaxed) > self.half()
    }

    fn half(&self) -> u64 {
        self.capacity.load(Relaxed) / 2
    }

    pub(crate) fn level(&self) -> f64 {
        self.level.load(Relaxed) as f64 / TOKEN as f64
    }
}
