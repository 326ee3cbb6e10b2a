//! The generator's source of chance.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use stormbreak_scenario::random::Generator;

pub(super) struct Draw(Generator);

impl Draw {
    pub(super) fn new(seed: u64) -> Self {
        Self(Generator::seed_from_u64(seed))
    }

    pub(super) fn chance(&mut self, share: f64) -> bool {
        self.0.random_bool(share)
    }

    pub(super) fn count(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.random_range(range)
    }

    /// A place in a list of `length` items.
    pub(super) fn place(&mut self, length: usize) -> usize {
        self.0.random_range(0..length)
    }

    pub(super) fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    /// Each order of magnitude is as likely as any other.
    pub(super) fn scaled(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }
}

/// Rounded to the microsecond, so that a printed scenario is easy to read, and never to zero.
pub(super) fn seconds(seconds: f64) -> Duration {
    Duration::from_micros(((seconds * 1e6).round() as u64).max(1))
}
