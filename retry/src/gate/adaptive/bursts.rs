//! Remembers how much of a burst a route could answer in time, so that the next is not sent whole.
//!
//! A burst is all in flight before its first timeout, so a limit that comes then is too late for it.
//! The evidence is that its first attempts were answered and its last were not. An outage or a
//! slowdown fails them all alike, and leaves nothing to remember.

use std::ops::RangeInclusive;

use super::Ended;
use crate::time::{Time, later};

/// The fewest attempts in flight that can be a burst. Fewer come together by chance.
const SMALLEST: u32 = 8;
/// The share of the load that was just in time at which the next burst is held. It leaves room for
/// answers to vary, and a limit that is too low soon grows.
const MARGIN: f64 = 0.5;
/// A limit lasts for this many seconds and as many timeouts, which is half of what the gate may
/// take to let go.
const MEMORY: f64 = 5.0;

#[derive(Debug, Default)]
pub(super) struct Bursts {
    /// The number of the last attempt sent before the last one ended.
    sent_at_last_end: u64,
    /// Whether others were then in flight or waiting.
    was_busy: bool,
    /// The numbers of the last burst's attempts.
    last: Option<RangeInclusive<u64>>,
    found_idle: bool,
    /// The number and load of the one among them that was answered last.
    answered: Option<(u64, f64)>,
    limit: f64,
    expires: Time,
}

impl Bursts {
    /// Whether most of those in flight were sent with no attempt ending in between.
    fn is_burst(&self, sent: u64, in_flight: u32) -> bool {
        in_flight >= SMALLEST && 2 * (sent - self.sent_at_last_end) > u64::from(in_flight)
    }

    fn includes(&self, ended: &Ended<'_>) -> bool {
        (self.last.as_ref()).is_some_and(|it| it.contains(&ended.flight.number))
    }

    /// Whether those in flight are as much of a burst as the route has lately been able to answer.
    pub(super) fn is_at_limit(&self, sent: u64, in_flight: u32, now: Time) -> bool {
        now < self.expires && f64::from(in_flight) >= self.limit && self.is_burst(sent, in_flight)
    }

    /// Whether an attempt is of a burst that found the route idle, so that a limit holds up no others.
    pub(super) fn has_route_to_itself(&self, ended: &Ended<'_>) -> bool {
        self.found_idle && self.includes(ended)
    }

    pub(super) fn attempt_ended(&mut self, ended: &Ended<'_>) {
        if self.is_burst(ended.sent, ended.in_flight) {
            (self.last, self.answered) = (Some(self.sent_at_last_end + 1..=ended.sent), None);
            self.found_idle = !self.was_busy;
        }
        self.sent_at_last_end = ended.sent;
        self.was_busy = ended.in_flight > 0 || ended.waiting > 0;
    }

    /// `has_queue` says whether a limit is all that keeps the route's answers prompt.
    pub(super) fn answered(&mut self, ended: &Ended<'_>, timeout: f64, has_queue: bool) {
        if self.includes(ended) {
            self.answered = Some((ended.flight.number, ended.load()));
        }
        if ended.now >= self.expires {
            return;
        }
        if ended.verdict.is_success() && ended.latency() < MARGIN * timeout {
            self.limit = self.limit.max(ended.load());
        }
        // By Little's law, the calls that wait would have timed out in that queue.
        if has_queue && ended.waiting as f64 * ended.latency() > ended.load() * timeout {
            self.renew(timeout, ended.now);
        }
    }

    /// Notes a timeout that chance does not explain.
    pub(super) fn timed_out(&mut self, ended: &Ended<'_>) {
        let earlier = self.answered.filter(|it| it.0 < ended.flight.number);
        if let Some((_, load)) = earlier.filter(|_| self.includes(ended)) {
            self.limit = MARGIN * load;
            self.renew(ended.latency(), ended.now);
        }
    }

    pub(super) fn forget(&mut self) {
        (self.last, self.expires) = (None, Time::ZERO);
    }

    fn renew(&mut self, timeout: f64, now: Time) {
        self.expires = later(now, MEMORY * (1.0 + timeout));
    }
}
