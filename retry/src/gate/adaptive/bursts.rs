//! Remembers how much of a burst a route could answer in time, so that the next is not sent whole.
//!
//! A burst is all in flight before its first timeout, so a limit that comes then is too late for it.
//! The evidence is that its first attempts were answered and its last were not. A fault that fails
//! nearly all leaves nothing to remember.

use std::ops::Range;

use super::Ended;
use crate::time::{Time, later};

/// The fewest attempts that can be a burst. Fewer come together by chance.
const SMALLEST: u64 = 8;
/// A rush lasts while this many attempts are sent for each one that ends. Steady traffic sends one.
const RUSH: u64 = 8;
/// The share of the load that was just in time at which the next burst is held. It leaves room for
/// answers to vary, and a limit that is too low soon grows.
const MARGIN: f64 = 0.5;
/// Pacing gains only the time that calls can wait beyond a timeout. Below this many timeouts, that
/// does not make up for its slow start.
const PATIENT: f64 = 2.0;
/// A limit lasts for this many seconds and as many timeouts, which is half of what the gate may
/// take to let go.
const MEMORY: f64 = 5.0;

/// Attempts are known by their numbers.
#[derive(Debug, Default)]
pub(super) struct Bursts {
    /// The last attempt sent before one ended, and before a call found the route idle.
    sent_at_last_end: u64,
    sent_when_idle: u64,
    /// The last attempt before the present rush, and by how many it is ahead of that pace.
    rush: (u64, u64),
    /// The last rush that was a burst.
    last: Range<u64>,
    found_idle: bool,
    /// The number and load of the one among them that was answered last.
    answered: Option<(u64, f64)>,
    quickest: Option<f64>,
    /// The most load at which a burst's attempts have succeeded, since they last timed out.
    carried: f64,
    limit: f64,
    /// The seconds after which that burst's attempts timed out.
    timeout: f64,
    expires: Time,
}

impl Bursts {
    /// Whether most of those in flight are of one rush.
    fn is_burst(&self, sent: u64, in_flight: u32) -> bool {
        let length = sent - self.rush.0;
        length >= SMALLEST && 2 * length > u64::from(in_flight)
    }

    pub(super) fn route_is_idle(&mut self, sent: u64) {
        (self.sent_at_last_end, self.sent_when_idle, self.rush) = (sent, sent, (sent, 0));
    }

    /// Whether a call that can wait `patience` should, since those in flight are as much of a burst as
    /// the route has lately been able to answer.
    pub(super) fn holds(&self, sent: u64, in_flight: u32, patience: f64, now: Time) -> bool {
        now < self.expires
            && patience > PATIENT * self.timeout
            && f64::from(in_flight) >= self.limit
            && self.is_burst(sent, in_flight)
    }

    /// Whether an attempt is of a burst that found the route idle, so that a limit holds up no others.
    pub(super) fn has_route_to_itself(&self, ended: &Ended<'_>) -> bool {
        self.found_idle && self.last.contains(&ended.flight.number)
    }

    /// What the first success of an attempt's burst took. The rest come slowest last, and would make
    /// it seem that every attempt needs that long.
    pub(super) fn quickest_beside(&self, number: u64) -> Option<f64> {
        self.quickest.filter(|_| self.last.contains(&number))
    }

    pub(super) fn attempt_ended(&mut self, ended: &Ended<'_>) {
        let since = ended.sent - std::mem::replace(&mut self.sent_at_last_end, ended.sent);
        let (before, lead) = self.rush;
        if since >= RUSH && self.is_burst(ended.sent, ended.in_flight + 1) {
            if self.last.start != before + 1 {
                (self.answered, self.quickest) = (None, None);
            }
            self.last = before + 1..ended.sent + 1;
            self.found_idle = before == self.sent_when_idle;
        }
        self.rush = match (lead + since).saturating_sub(RUSH) {
            0 => (ended.sent, 0),
            lead => (before, lead),
        };
    }

    /// `would_time_out` says whether only a limit keeps the calls that wait from timing out.
    pub(super) fn answered(&mut self, ended: &Ended<'_>, would_time_out: bool) {
        if self.last.contains(&ended.flight.number) {
            self.answered = Some((ended.flight.number, ended.load()));
            if ended.verdict.is_success() {
                self.carried = self.carried.max(ended.load());
                self.quickest.get_or_insert(ended.latency());
            }
        }
        if ended.verdict.is_success() && ended.latency() < MARGIN * self.timeout {
            self.limit = self.limit.max(ended.load());
        }
        if would_time_out && ended.now < self.expires {
            self.renew(ended.now);
        }
    }

    /// Notes a timeout that chance does not explain. Unless a burst's size explains it, this gives the
    /// load that bursts may go back to when the fault is over.
    pub(super) fn timed_out(&mut self, ended: &Ended<'_>) -> f64 {
        let carried = std::mem::take(&mut self.carried);
        if let Some((number, load)) = self.answered
            && load >= SMALLEST as f64
            && (number + 1..self.last.end).contains(&ended.flight.number)
        {
            (self.limit, self.timeout) = (MARGIN * load, ended.latency());
            self.renew(ended.now);
            return 0.0;
        }
        carried
    }

    pub(super) fn forget(&mut self) {
        (self.last, self.answered, self.expires) = (0..0, None, Time::ZERO);
    }

    fn renew(&mut self, now: Time) {
        self.expires = later(now, MEMORY * (1.0 + self.timeout));
    }
}
