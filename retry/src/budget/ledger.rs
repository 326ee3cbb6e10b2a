//! The ratio budget's record of recent earnings and spending.

use std::time::Duration;

use super::tokens::{TOKEN, millionths};
use crate::time::{Time, nanos};

/// Entries expire a slice at a time, so up to a tenth of their life early.
const SLICES: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    slices: [i64; SLICES],
    current: usize,
    current_ends: Time,
    slice_nanos: u64,
    earning: i64,
    reserve: i64,
}

impl Ledger {
    pub(super) fn configure(&mut self, percent: f64, reserve_per_second: f64, ttl: Duration) {
        self.earning = millionths(percent / 100.0) as i64;
        self.reserve = millionths(reserve_per_second * ttl.as_secs_f64()) as i64;
        self.slice_nanos = nanos(ttl) / SLICES as u64;
    }

    pub(super) fn earn(&mut self, now: Time) {
        self.expire(now);
        self.slices[self.current] += self.earning;
    }

    pub(super) fn try_spend(&mut self, now: Time) -> bool {
        self.expire(now);
        let allowed = self.balance() >= TOKEN as i64;
        if allowed {
            self.slices[self.current] -= TOKEN as i64;
        }
        allowed
    }

    /// Whole and part retries left, as of the last entry.
    pub(super) fn retries_left(&self) -> f64 {
        self.balance().max(0) as f64 / TOKEN as f64
    }

    fn balance(&self) -> i64 {
        self.reserve + self.slices.iter().sum::<i64>()
    }

    fn expire(&mut self, now: Time) {
        for _ in 0..SLICES {
            if now < self.current_ends {
                return;
            }
            self.current = (self.current + 1) % SLICES;
            self.slices[self.current] = 0;
            self.current_ends = self.current_ends.plus_nanos(self.slice_nanos);
        }
        if now >= self.current_ends {
            self.current_ends = now.plus_nanos(self.slice_nanos);
        }
    }
}
