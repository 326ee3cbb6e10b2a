//! What the plots draw.

use stormbreak_scenario::MILLISECOND;

use super::bins::{Absorb, Bins, MOST_BINS};
use crate::event::{Outcome, UNNUMBERED};
use crate::{Knobs, Outline};

/// Waits are told apart by the retry that they precede; the last group takes all later ones too.
pub const WAIT_GROUPS: usize = 5;
/// A budget's changes beyond this many, which take most of a day at the least, are not drawn.
pub const BUDGET_CHANGES: usize = 16_384;

/// The width of a slice in a short run.
const SLICE: u64 = 50 * MILLISECOND;
/// Slices that all of a graph's services share, so that many services take no more memory than few.
const SERVICE_SLICES: u64 = 1 << 16;
const FEWEST_SERVICE_SLICES: u64 = 128;

/// A lane over time, and the lengths of its waits. But for `services`, it is of the clients' own hops.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// What happened in each slice of the run. Slices are 50 ms, or wider in a long run.
    pub timeline: Bins<Slice>,
    /// How many waits had each length.
    pub waits: Bins<WaitCounts>,
    /// Each budget and the time from which it held. Empty unless a controller steered the lane.
    pub budgets: Vec<(u64, Knobs)>,
    /// Who calls whom in the lane.
    pub outline: Outline,
    /// Each of those services over time. Empty if there is one, whose load is `timeline`.
    pub services: Vec<Bins<ServiceSlice>>,
}

/// What one service of a graph met in one slice of time, from all its callers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ServiceSlice {
    /// Requests that were their hop's first attempt. A retry further up makes more of these.
    pub first_attempts: u64,
    /// Requests that were their hop's retries.
    pub retries: u64,
    /// The longest queue that a request found.
    pub queue_depth: u32,
    /// Attempts on it that ended in success.
    pub successes: u64,
    /// Attempts on it that ended in failure.
    pub failures: u64,
    /// Attempts on it that their caller stopped waiting for.
    pub timeouts: u64,
}

impl Absorb for ServiceSlice {
    fn absorb(&mut self, other: &Self) {
        self.first_attempts += other.first_attempts;
        self.retries += other.retries;
        self.queue_depth = self.queue_depth.max(other.queue_depth);
        self.successes += other.successes;
        self.failures += other.failures;
        self.timeouts += other.timeouts;
    }
}

/// What happened in one slice of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slice {
    /// First attempts that reached the backend.
    pub first_attempts: u64,
    /// Retries and hedges that reached the backend.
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
    /// Attempts that another of their call beat.
    pub cancelled: u64,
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
        self.cancelled += other.cancelled;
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
        Self::new(Outline::default())
    }
}

impl Series {
    pub(super) fn new(outline: Outline) -> Self {
        let count = if outline.is_graph() {
            outline.services.len()
        } else {
            0
        };
        let most = (SERVICE_SLICES / count.max(1) as u64).clamp(FEWEST_SERVICE_SLICES, MOST_BINS);
        Self {
            timeline: Bins::new(SLICE, MOST_BINS),
            waits: Bins::new(MILLISECOND, MOST_BINS),
            budgets: Vec::new(),
            outline,
            services: vec![Bins::new(SLICE, most); count],
        }
    }

    /// The slice around `at` of the service that `hop` calls, in a graph.
    #[inline]
    fn service_slice(&mut self, hop: u32, at: u64) -> Option<&mut ServiceSlice> {
        if self.services.is_empty() {
            return None;
        }
        Some(self.services[self.outline.hops.get(hop as usize)?.to].at(at))
    }

    #[inline]
    pub(super) fn arrived_at_service(&mut self, hop: u32, at: u64, attempt: u32, queue_depth: u32) {
        if let Some(slice) = self.service_slice(hop, at) {
            slice.first_attempts += u64::from(attempt <= 1);
            slice.retries += u64::from(attempt > 1);
            slice.queue_depth = slice.queue_depth.max(queue_depth);
        }
    }

    #[inline]
    pub(super) fn ended_at_service(&mut self, hop: u32, at: u64, outcome: Outcome) {
        if let Some(slice) = self.service_slice(hop, at) {
            slice.successes += u64::from(outcome == Outcome::Success);
            slice.failures += u64::from(outcome == Outcome::Failure);
            slice.timeouts += u64::from(outcome == Outcome::Timeout);
        }
    }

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
            Outcome::Cancelled => &mut slice.cancelled,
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
