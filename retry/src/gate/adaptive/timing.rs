//! How long a route's attempts are allowed, and which of those that run out of time may have been in
//! a queue.

use super::{Ended, TIMER_LAG};
use crate::gate::average::{blend, follow_least};
use crate::gate::ticket::Request;
use crate::time::secs;

/// An answer within this share of the timeout did not wait in a queue that times others out. It
/// is nearly all of it, since that excuses only the timeouts of attempts that were sent earlier.
const PROMPT: f64 = 0.95;
/// An error that took this many times as long as the quickest successes may have been in a queue.
const QUEUED: f64 = 1.5;
/// The range of successes rests on many, so that it still spans a queue that builds slowly.
const RANGE_GAIN: f64 = 1.0 / 256.0;
/// An attempt that had this share of a span has had all of it, but for the time taken to start.
const NEARLY: f64 = 0.9;

/// What an attempt ran out of time for.
pub(super) enum Cause {
    /// It was given too little, or this process was paused.
    Caller,
    /// A later attempt was answered promptly.
    Chance,
    Unknown,
}

/// Spans are in seconds.
#[derive(Debug, Default)]
pub(super) struct Timing {
    /// The number and latency of the newest attempt that has succeeded promptly.
    newest_prompt: (u64, f64),
    /// What the quickest and the slowest of recent successes took.
    success_range: (f64, f64),
    /// How long the attempts of the calls that succeed may take.
    allowance: Option<f64>,
    /// A shorter timeout that attempts have run into, such as a proxy's or the HTTP client's.
    seen_timeout: Option<f64>,
    /// What the policy allows an attempt, as the newest call found it.
    usual_allowance: f64,
    /// The number of the last attempt sent before that was raised.
    raised_after: u64,
}

impl Timing {
    pub(super) fn timeout(&self) -> f64 {
        (self.seen_timeout.or(self.allowance)).unwrap_or(f64::INFINITY)
    }

    pub(super) fn has_seen_shorter_timeout(&self) -> bool {
        self.seen_timeout.is_some()
    }

    pub(super) fn quickest_success(&self) -> f64 {
        self.success_range.0
    }

    pub(super) fn outlasts_successes(&self, latency: f64) -> bool {
        let (quickest, slowest) = self.success_range;
        slowest > 0.0 && latency >= PROMPT * slowest && latency > QUEUED * quickest
    }

    /// Notes a call, and says whether the policy now allows attempts longer.
    pub(super) fn is_raised_by(&mut self, request: &Request) -> bool {
        let before = std::mem::replace(&mut self.usual_allowance, request.usual_allowance);
        request.usual_allowance > before && before > 0.0
    }

    /// The timeouts of the attempts up to `sent` say nothing any more.
    pub(super) fn forget(&mut self, sent: u64) {
        (self.allowance, self.seen_timeout, self.raised_after) = (None, None, sent);
    }

    pub(super) fn succeeded(&mut self, ended: &Ended<'_>) {
        let latency = ended.latency();
        self.allowance = Some(ended.request.allowance);
        let (quickest, slowest) = &mut self.success_range;
        if *slowest == 0.0 {
            *quickest = latency;
        }
        follow_least(quickest, latency, RANGE_GAIN);
        blend(slowest, latency, RANGE_GAIN);
        *slowest = slowest.max(latency);
        self.seen_timeout.take_if(|timeout| latency > *timeout);
        if ended.flight.number > self.newest_prompt.0 && latency < PROMPT * self.timeout() {
            self.newest_prompt = (ended.flight.number, latency);
        }
    }

    pub(super) fn failed(&mut self, ended: &Ended<'_>) {
        self.allowance.get_or_insert(ended.request.allowance);
    }

    pub(super) fn timed_out(&mut self, ended: &Ended<'_>) -> Cause {
        let (latency, request) = (ended.latency(), ended.request);
        let by_another = ended.now < request.deadline && latency < NEARLY * request.allowance;
        // An attempt that had less time than answers need says nothing of the server.
        let usual_allowance = self.allowance.unwrap_or(request.usual_allowance);
        let fair = match ended.usual.mean {
            mean if by_another => mean,
            0.0 => usual_allowance,
            _ => usual_allowance.min(ended.usual.ample() * 2.0),
        };
        // Nor does one whose timer fired long after it was due: this process was paused.
        let paused = secs(ended.flight.sent, ended.now) > 2.0 * (request.allowance + TIMER_LAG);
        let outdated = ended.flight.number <= self.raised_after;
        if (latency < NEARLY * fair && !request.is_queued) || paused || outdated {
            return Cause::Caller;
        }
        let (number, prompt) = self.newest_prompt;
        if number > ended.flight.number && prompt < PROMPT * latency && !request.is_queued {
            return Cause::Chance;
        }
        if by_another {
            self.seen_timeout = Some(latency);
        }
        self.failed(ended);
        Cause::Unknown
    }
}
