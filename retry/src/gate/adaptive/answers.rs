//! What the answers since a limit was cut show of a queue: its delay, and the base beneath it.

use crate::gate::average::{blend, follow_least};

/// The most that one answer weighs in a mean, so that a lone caller does not chase each.
const MOST_GAIN: f64 = 0.67;
/// A queue that empties makes this many answers in a row quick. Cache hits seldom do, unless they
/// are so common that the quickest of every round is one.
const STREAK: usize = 8;
/// An answer within this share of a streak's time did other work than the rest. Answers to like
/// requests, in a queue that comes and goes, differ by up to about 10 times.
const CACHE_HIT: f64 = 1.0 / 16.0;

/// Spans are in seconds.
#[derive(Debug, Default)]
pub(super) struct Answers {
    pub(super) count: f64,
    /// The mean attempts in flight when they were sent.
    pub(super) load: f64,
    pub(super) latency: f64,
    /// What the quickest of the last round took.
    pub(super) delay: f64,
    /// Rounds spent near the target.
    pub(super) stalled: f64,
    least_delay: f64,
    recent: [f64; STREAK],
    /// The least time within which a whole streak of answers came.
    quickest_streak: f64,
}

impl Answers {
    /// Adds one, which is this share of a round.
    pub(super) fn add(&mut self, latency: f64, load: f64, round: f64) {
        self.count += 1.0;
        let gain = (2.0 * round).min(MOST_GAIN).max(1.0 / self.count);
        blend(&mut self.latency, latency, gain);
        blend(&mut self.load, load, gain);
        match self.count {
            1.0 => self.delay = latency,
            _ => follow_least(&mut self.delay, latency, round.min(MOST_GAIN / 2.0)),
        }
        self.recent.rotate_left(1);
        self.recent[0] = latency;
        let streak = self.recent.into_iter().fold(0.0, f64::max);
        // The first to come back are the quickest, so it takes a whole round to see the base.
        let lower = |least: f64, sample: f64, fewest: f64| match self.count {
            count if count <= self.load.max(fewest) => sample,
            _ => least.min(sample),
        };
        (self.least_delay, self.quickest_streak) = (
            lower(self.least_delay, self.delay, 1.0),
            lower(self.quickest_streak, streak, STREAK as f64),
        );
    }

    pub(super) fn has_streak(&self) -> bool {
        self.count > STREAK as f64
    }

    /// The delay with no queue. Where a route has two speeds, every slow answer would look queued
    /// beside a quick one, so it goes by streaks once any queue `has_drained`, or it sees a cache hit.
    pub(super) fn base(&self, has_drained: bool) -> f64 {
        match has_drained || self.least_delay < CACHE_HIT * self.quickest_streak {
            true => self.quickest_streak.min(self.delay),
            false => self.least_delay,
        }
    }
}
