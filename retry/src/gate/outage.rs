//! Notices that a destination is down, paces the probes, and paces the release.

use super::average::blend;
use crate::time::{Time, earlier, later, secs};

/// Chance gives a run of errors this many times the usual length about once in 3,000 runs.
const TELLING: f64 = 8.0;
/// A run this many times longer again leaves no doubt.
const CERTAIN: f64 = 6.0;
/// The gap between probes as a share of the outage's age, so that its end is seen soon after.
const PROBE_GAP: f64 = 0.125;
/// The least and the most gap between probes, as shares of the deadline.
const PROBE_GAP_BOUNDS: (f64, f64) = (0.0005, 0.03);
/// The line is released over this share of the outage, or of the deadline if that is shorter.
const RELEASE: f64 = 0.25;
/// Timers fire late, so a release may fall this far behind its schedule and still catch up.
pub(super) const LAG: f64 = 0.002;

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Open,
    Closed,
    /// Releasing the line over `span` seconds.
    Reopening {
        since: Time,
        span: f64,
    },
}

/// `patience`, in these methods, is the policy's deadline in seconds.
#[derive(Debug, Default)]
pub(super) struct Outage {
    phase: Phase,
    /// Errors since the last success.
    run: u32,
    run_began: Time,
    /// The mean errors between two successes. A high failure rate raises it; an outage does not.
    usual_run: f64,
    next_send: Time,
}

impl Outage {
    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed)
    }

    /// Whether it is closed on evidence too weak to give up calls untried.
    pub(super) fn is_doubtful(&self) -> bool {
        self.is_closed() && f64::from(self.run) < CERTAIN * self.telling_run()
    }

    #[inline]
    fn telling_run(&self) -> f64 {
        TELLING * (1.0 + self.usual_run)
    }

    #[inline]
    pub(super) fn succeeded(&mut self, now: Time, patience: f64) {
        // Cut short, so that one long outage does not make the next look usual.
        let run = f64::from(self.run).min(self.telling_run());
        blend(&mut self.usual_run, run, 0.125);
        self.run = 0;
        if self.is_closed() {
            let span = secs(self.run_began, now).min(patience) * RELEASE;
            self.phase = Phase::Reopening { since: now, span };
            self.next_send = now;
        }
    }

    pub(super) fn failed(&mut self, now: Time) {
        if self.run == 0 {
            self.run_began = now;
        }
        self.run = self.run.saturating_add(1);
        if f64::from(self.run) >= self.telling_run() {
            self.phase = Phase::Closed;
        }
    }

    /// When the next attempt may be sent.
    #[inline]
    pub(super) fn next_send(&self) -> Time {
        self.next_send
    }

    /// Notes that an attempt was sent while `waiting` calls remain in the line.
    #[inline]
    pub(super) fn sent(&mut self, now: Time, waiting: usize, patience: f64) {
        match self.phase {
            Phase::Open => {}
            Phase::Closed => {
                let (least, most) = PROBE_GAP_BOUNDS;
                let gap = secs(self.run_began, now) * PROBE_GAP;
                self.next_send = later(now, gap.min(most * patience).max(least * patience));
            }
            Phase::Reopening { since, span } if waiting > 0 && secs(since, now) < span => {
                // A pace that triples along a straight line and empties the line as the span ends.
                let (from, to) = (secs(since, now) + 0.5 * span, 1.5 * span);
                let gap = (to * to - from * from) / (2.0 * from * (waiting + 1) as f64);
                self.next_send = later(self.next_send.max(earlier(now, LAG)), gap);
            }
            Phase::Reopening { .. } => (self.phase, self.next_send) = (Phase::Open, Time::ZERO),
        }
    }
}
