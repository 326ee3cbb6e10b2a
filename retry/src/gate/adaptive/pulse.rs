//! How often a route answers, which tells an outage from a flood of bad requests beside good ones.

use crate::gate::average::blend;
use crate::time::{Time, secs};

/// Answers that come at random leave a gap this many times the mean once in 20,000.
const SILENCE: f64 = 10.0;
/// The weight of a new gap in the mean, which so rests on as many answers as the usual run.
const GAIN: f64 = 1.0 / 16.0;

#[derive(Debug, Default)]
pub(super) struct Pulse {
    last: Option<Time>,
    /// The mean seconds between answers, or 0 until there have been two.
    gap: f64,
}

impl Pulse {
    /// Notes an answer. While the gate is `pacing` they come in clumps, so short gaps say nothing.
    pub(super) fn beat(&mut self, now: Time, pacing: bool) {
        let Some(gap) = self.last.replace(now).map(|last| secs(last, now)) else {
            return;
        };
        if self.gap == 0.0 {
            self.gap = gap;
        } else if !pacing || gap > self.gap {
            // Cut short, so that one outage does not hide the next.
            let gap = gap.min(self.gap * SILENCE);
            blend(&mut self.gap, gap, GAIN);
        }
    }

    pub(super) fn has_stopped(&self, now: Time) -> bool {
        (self.last).is_none_or(|last| secs(last, now) >= SILENCE * self.gap)
    }
}
