//! What the plots draw.

use stormbreak_scenario::MILLISECOND;

use super::bins::{Absorb, Bins};
use crate::Knobs;
use crate::event::{Outcome, UNNUMBERED};

/// Waits are told apart by the retry that they precede; the last group takes all later ones too.
pub const WAIT_GROUPS: usize = 5;
/// A budget's changes beyond this many, which take most of a day at the least, are not drawn.
pub const BUDGET_CHANGES: usize = 16_384;

/// A lane over time, and the lengths of its waits.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// What happened in each slice of the run. Slices are 50 ms, or wider in a long run.
    pub timeline: Bins<Slice>,
    /// How many waits had each length.
    pub waits: Bins<WaitCounts>,
    /// Each budget and the time from which it held. Empty unless a controller steered the lane.
    pub budgets: Vec<(u64, Knobs)>,
}

/// What happened in one slice of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slice {
    /// First attempts that reached the backend.
    pub first_attempts: u64,
    /// Retries that reached the backend.
    pub retries: u64,
    /// Requests that reached the backend without an attempt number.
    pub unnumbered: u64,
    /// The longest queue that a request found.
    pub queue_depth: u32,
    /// Attempts that ended in success.
    pub successes: u64,
    /// Attempts that ended in failure.
    pub failures: u64,
    /// Attempts that the caller stopped waiting for.
    pub timeouts: u64,
    /// Attempts that the caller could not send.
    pub unsent: u64,
    /// Calls that ended in success.
    pub calls_succeeded: u64,
    /// Calls that ended in failure.
    pub calls_failed: u64,
    /// The summed latency of the calls that ended, failed ones too, in nanoseconds.
    pub total_latency: f64,
}

/// Waits of about one length, by the retry that followed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WaitCounts(pub [u64; WAIT_GROUPS]);

impl Slice {
    /// All requests that reached the backend.
    pub fn arrivals(&self) -> u64 {
        self.first_attempts + self.retries + self.unnumbered
    }

    /// All calls that ended.
    pub fn calls(&self) -> u64 {
        self.calls_succeeded + self.calls_failed
    }
}

impl Absorb for Slice {
    fn absorb(&mut self, other: &Self) {
        self.first_attempts += other.first_attempts;
        self.retries += other.retries;
        self.unnumbered += other.unnumbered;
        self.queue_depth = self.queue_depth.max(other.queue_depth);
        self.successes += other.successes;
        self.failures += other.failures;
        self.timeouts += other.timeouts;
        self.unsent += other.unsent;
        self.calls_succeeded += other.calls_succeeded;
        self.calls_failed += other.calls_failed;
        self.total_latency += other.total_latency;
    }
}

impl Absorb for WaitCounts {
    fn absorb(&mut self, other: &Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count += more;
        }
    }
}

impl Default for Series {
    fn default() -> Self {
        Self {
            timeline: Bins::new(50 * MILLISECOND),
            waits: Bins::new(MILLISECOND),
            budgets: Vec::new(),
        }
    }
}

impl Series {
    pub(super) fn budget_set(&mut self, at: u64, budget: Knobs) {
        let changed = self.budgets.last().is_none_or(|(_, last)| *last != budget);
        if changed && self.budgets.len() < BUDGET_CHANGES {
            self.budgets.push((at, budget));
        }
    }

    #[inline]
    pub(super) fn arrived(&mut self, at: u64, attempt: u32, queue_depth: u32) {
        let slice = self.timeline.at(at);
        slice.unnumbered += u64::from(attempt == UNNUMBERED);
        slice.first_attempts += u64::from(attempt == 1);
        slice.retries += u64::from(attempt > 1);
        slice.queue_depth = slice.queue_depth.max(queue_depth);
    }

    #[inline]
    pub(super) fn attempt_ended(&mut self, at: u64, outcome: Outcome) {
        let slice = self.timeline.at(at);
        *match outcome {
            Outcome::Success => &mut slice.successes,
            Outcome::Failure => &mut slice.failures,
            Outcome::Timeout => &mut slice.timeouts,
            Outcome::Unsent => &mut slice.unsent,
        } += 1;
    }

    #[inline]
    pub(super) fn waited(&mut self, duration: u64, attempt: u32) {
        let group = (attempt as usize).clamp(1, WAIT_GROUPS) - 1;
        self.waits.at(duration).0[group] += 1;
    }

    #[inline]
    pub(super) fn call_ended(&mut self, end: u64, latency: u64, succeeded: bool) {
        let slice = self.timeline.at(end);
        slice.calls_succeeded += u64::from(succeeded);
        slice.calls_failed += u64::from(!succeeded);
        slice.total_latency += latency as f64;
    }
}
