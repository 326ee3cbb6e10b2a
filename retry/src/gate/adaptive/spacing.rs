//! Fits a call's retries to the time that it has left.

use std::time::Duration;

/// Below this share of failed attempts, a fault is not worth outwaiting.
const COMMON: f64 = 0.25;
/// From this share on, waits are stretched in full.
const PREVALENT: f64 = 0.65;
/// The longest stretch, as a multiple of the backoff's own longest wait.
const STRETCH: f64 = 4.0;
/// The most attempts to save time for, so that a generous `max_attempts` does not end all waiting.
const PLANNED: u32 = 5;
/// The share of the time left that waits may take even if attempts need it all, so there is jitter.
const LEAST_SPARE: f64 = 0.125;
/// The most that chance takes off a fitted wait. Less than all, so that attempts still outlast a fault.
const JITTER: f64 = 0.8;

/// A retry, as the backoff planned it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlannedRetry {
    pub(crate) wait: Duration,
    /// The longest that the backoff could have made `wait`.
    pub(crate) top: Duration,
    pub(crate) cap: Duration,
    /// This one included.
    pub(crate) attempts_left: u32,
    pub(crate) time_left: Duration,
    /// The seconds that one of the call's attempts may take.
    pub(crate) allowance: f64,
    /// A random number from 0 to 1.
    pub(crate) draw: f64,
}

impl PlannedRetry {
    /// The wait, made longer while failures are common, so that attempts last until the fault has
    /// gone, and shorter if the attempts would not fit before the deadline.
    ///
    /// `failing` is the share of recent attempts that failed, and `attempt` the seconds one takes.
    pub(in crate::gate) fn spaced(&self, failing: f64, attempt: f64) -> Duration {
        let (planned, left) = (
            self.wait.as_secs_f64(),
            f64::from(self.attempts_left.min(PLANNED)),
        );
        let time_left = self.time_left.as_secs_f64();
        let spare = (time_left - left * attempt).max(LEAST_SPARE * time_left);
        let jitter = 1.0 - JITTER * self.draw;
        // The first of `left` waits that double each time and use up the spare time.
        let filling = spare / (left.exp2() - 1.0);
        let longest = self.cap.as_secs_f64().min(STRETCH * self.top.as_secs_f64());
        let extra = (filling.min(longest) * jitter - planned).max(0.0);
        let need = ((failing - COMMON) / (PREVALENT - COMMON)).clamp(0.0, 1.0);
        let wait = (planned + need * extra).min(spare / left * jitter);
        Duration::try_from_secs_f64(wait).map_or(self.wait, |wait| wait.min(self.cap))
    }
}
