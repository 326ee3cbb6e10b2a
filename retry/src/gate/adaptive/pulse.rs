//! How often a route answers, which tells an outage from a flood of bad requests beside good ones.

use crate::gate::average::blend;
use crate::time::{Time, secs};

/// Answers that come at random leave a gap this many times the mean once in 20,000.
const SILENCE: f64 = 10.0;
/// The weight of a new gap in the mean, which so rests on as many answers as the usual run.
const GAIN: f64 = 1.0 / 16.0;
/// Gaps within this factor of a lull are like it. It allows for a clump that is missed or late.
const LIKE: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct Pulse {
    last: Option<Time>,
    /// The mean seconds between answers, or 0 until there have been two.
    gap: f64,
    /// The longest recent gap in which nothing failed, and when one like it last ended.
    lull: (f64, Time),
    /// Whether attempts failed in that last one.
    failed_in_lull: bool,
}

impl Pulse {
    /// Notes an answer. While the gate is `pacing` they come in clumps, so short gaps say nothing.
    pub(super) fn beat(&mut self, now: Time, pacing: bool, after_errors: bool) {
        let Some(gap) = self.last.replace(now).map(|last| secs(last, now)) else {
            return;
        };
        let (lull, ended) = &mut self.lull;
        if secs(*ended, now) > LIKE * *lull {
            *lull = 0.0;
        }
        if !after_errors {
            *lull = lull.max(gap);
        }
        if gap * LIKE >= *lull {
            (*ended, self.failed_in_lull) = (now, after_errors);
        }
        if self.gap == 0.0 {
            self.gap = gap;
        } else if !pacing || gap > self.gap {
            // Cut short, so that one outage does not hide the next.
            let gap = gap.min(self.gap * SILENCE);
            blend(&mut self.gap, gap, GAIN);
        }
    }

    /// Answers a second.
    pub(super) fn rate(&self) -> f64 {
        if self.gap > 0.0 { 1.0 / self.gap } else { 0.0 }
    }

    /// Errors that began early in a lull did not take the place of answers, so it waits that out.
    /// Those that follow straight on from answers did, unless they filled the last lull too.
    pub(super) fn has_stopped(&self, first_error: Time, now: Time) -> bool {
        let Some(last) = self.last else { return true };
        let (lull, _) = self.lull;
        let before_errors = secs(last, first_error);
        let cut_off = before_errors < SILENCE * self.gap && !self.failed_in_lull;
        let in_lull = !cut_off && before_errors * LIKE < lull && secs(last, now) < LIKE * lull;
        secs(last, now) >= SILENCE * self.gap && !in_lull
    }
}
