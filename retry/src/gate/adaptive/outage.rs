//! Paces the probes of a route that is down, and the release when it is up again.

use std::time::Duration;

use super::{LONGEST_PAUSE, TIMER_LAG};
use crate::time::{Time, earlier, later, secs};

/// The gap between probes as a share of the outage's age, so that its end is seen soon after.
const PROBE_GAP: f64 = 0.125;
/// The least and the most gap between probes, as shares of the time that a call can wait.
const PROBE_GAP_BOUNDS: (f64, f64) = (0.0005, 0.03);
/// However long calls can wait, probes that fail at once are at most this many seconds apart.
const PROMPT_PROBES: f64 = 1.0;
/// The line is released over this share of the outage, or of the time that a call can wait.
const RELEASE: f64 = 0.25;
/// The longest release, or pause for a quota, in seconds. With a probe's gap it stays under 10.
const LONGEST_RELEASE: f64 = 5.0;

#[derive(Debug)]
pub(super) struct Outage {
    began: Time,
    /// The least and the most seconds between probes.
    gaps: (f64, f64),
    /// When a probe succeeded, and the seconds over which the line is released.
    release: Option<(Time, f64)>,
    pub(super) next_send: Time,
}

impl Outage {
    pub(super) fn new(began: Time) -> Self {
        Self {
            began,
            gaps: (0.0, 0.0),
            release: None,
            next_send: Time::ZERO,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.release.is_some()
    }

    /// Notes an attempt that failed after `latency`, of a call that can wait `patience`.
    pub(super) fn failed(&mut self, latency: f64, patience: f64) {
        let (least, most) = PROBE_GAP_BOUNDS;
        let longest = latency.clamp(PROMPT_PROBES, LONGEST_PAUSE);
        let most = (most * patience).min(longest);
        self.gaps = ((least * patience).min(most * PROBE_GAP), most);
    }

    /// Probes no sooner than the server `asked`. Unasked, it leaves a quota a moment to fill.
    pub(super) fn throttled(&mut self, now: Time, asked: Option<Duration>, patience: f64) {
        let unasked = (patience * PROBE_GAP).min(PROMPT_PROBES);
        let pause = asked.map_or(unasked, |asked| asked.as_secs_f64());
        self.next_send = self.next_send.max(later(now, pause.min(LONGEST_RELEASE)));
    }

    pub(super) fn end(&mut self, now: Time, patience: f64) {
        let span = secs(self.began, now).min(patience) * RELEASE;
        self.release = Some((now, span.min(LONGEST_RELEASE)));
        self.next_send = now;
    }

    /// Notes that an attempt was sent while `waiting` calls remain, and says whether any more
    /// need pacing.
    pub(super) fn sent(&mut self, now: Time, waiting: usize) -> bool {
        match self.release {
            None => {
                let gap = secs(self.began, now) * PROBE_GAP;
                self.next_send = later(now, gap.max(self.gaps.0).min(self.gaps.1));
            }
            Some((since, span)) if waiting > 0 && secs(since, now) < span => {
                // A pace that triples along a straight line and empties the line as the span ends.
                let (from, to) = (secs(since, now) + 0.5 * span, 1.5 * span);
                let gap = (to * to - from * from) / (2.0 * from * (waiting + 1) as f64);
                self.next_send = later(self.next_send.max(earlier(now, TIMER_LAG)), gap);
            }
            Some(_) => return false,
        }
        true
    }
}
