//! A concurrency limit that keeps answers well inside their timeout.

use super::{Ended, LONGEST_PAUSE, TIMER_LAG};
use crate::gate::average::blend;
use crate::time::{Time, earlier, later};

#[derive(Debug)]
pub(super) struct Window {
    pub(super) limit: f64,
    /// Whether timeouts have shown that there is a queue.
    pub(super) congested: bool,
    /// The number of the last attempt sent before the last cut.
    epoch: u64,
    answers: f64,
    latency: f64,
    load: f64,
    base: f64,
    /// Seconds that the last attempt took.
    cost: f64,
    spare: f64,
    ample: f64,
    stalled: f64,
    calm: f64,
    last_sent: Time,
}

impl Window {
    pub(super) fn new(limit: f64, ended: &Ended<'_>) -> Self {
        Self {
            limit,
            congested: false,
            epoch: 0,
            answers: 0.0,
            latency: 0.0,
            load: 0.0,
            base: f64::INFINITY,
            cost: ended.latency(),
            spare: 0.0,
            ample: ended.usual.ample() * 2.0,
            stalled: 0.0,
            calm: 0.0,
            last_sent: ended.flight.sent,
        }
    }

    pub(super) fn next_send(&self, in_flight: u32, waiting: usize) -> Time {
        let gap = if f64::from(in_flight) >= self.limit {
            self.stuck()
        } else {
            let longest = self.spare / (1.0 + waiting as f64 / t!("CROWD", 16.0));
            let gap = self.cost / (self.limit + t!("PACE", 1.0) * (self.limit - 1.0).max(0.0));
            gap.min(self.cost + longest.min(LONGEST_PAUSE))
        };
        later(self.last_sent, gap)
    }

    fn stuck(&self) -> f64 {
        (t!("STUCK", 2.0) * self.cost)
            .max(TIMER_LAG)
            .max(self.ample)
    }

    pub(super) fn sent(&mut self, now: Time, in_flight: u32, waiting: usize) {
        if f64::from(in_flight) >= self.limit {
            self.limit *= 2.0;
            self.last_sent = now;
        } else if waiting > 0 && self.limit > 1.0 {
            self.last_sent = (self.next_send(in_flight, waiting)).max(earlier(now, TIMER_LAG));
        } else {
            self.last_sent = now;
        }
    }

    pub(super) fn timed_out(&mut self, ended: &Ended<'_>, telling: bool) {
        self.note(ended);
        self.calm = 0.0;
        if telling && ended.flight.number > self.epoch {
            self.congested = true;
            let load = f64::from(ended.flight.load).min(self.limit);
            self.cut(load * t!("CUT", 0.4), ended.sent);
        }
    }

    fn note(&mut self, ended: &Ended<'_>) {
        self.cost = ended.latency();
        self.ample = ended.usual.ample() * 2.0;
        self.spare =
            t!("REST", 0.8) * (ended.patience - ended.usual.mean * t!("RESTM", 0.5)).max(0.0);
    }

    fn cut(&mut self, limit: f64, sent: u64) {
        self.limit = limit.max(t!("LOWEST", 0.05));
        (self.epoch, self.answers, self.stalled) = (sent, 0.0, 0.0);
        self.base = f64::INFINITY;
    }

    /// Says whether the limit is still needed.
    pub(super) fn answered(&mut self, ended: &Ended<'_>, timeout: f64) -> bool {
        if ended.flight.number <= self.epoch {
            return true;
        }
        self.note(ended);
        let load = f64::from(ended.flight.load);
        self.answers += 1.0;
        let round = 1.0 / load.max(1.0);
        let gain = (2.0 * round).min(t!("GAIN", 0.67)).max(1.0 / self.answers);
        blend(&mut self.latency, ended.latency(), gain);
        blend(&mut self.load, load, gain);
        self.cost = self.latency;
        self.base = match self.answers <= self.load {
            true => self.latency,
            false => self.base.min(self.latency),
        };
        let timeout = timeout.min(1e9).max(self.base * 1.01 + 1e-9);
        let target = self.base + t!("TARGET", 0.4) * (timeout - self.base);
        let room = (target - self.latency) / (target - self.base);
        let little = (target / self.latency.max(1e-9)).min(t!("GMAX", 4.0));
        if room > 0.0 {
            let growth = little.max(1.0 + t!("GMIN", 0.5) * room);
            self.limit = self.limit.max(self.load * growth + room * t!("ADD", 0.3));
        } else {
            self.limit = self.limit.min(self.load * little).max(t!("LOWEST", 0.05));
        }
        self.calm = if ended.waiting > 0 {
            0.0
        } else {
            self.calm + round
        };
        if room < 0.5 {
            self.stalled += round;
            if self.stalled > t!("STALL", 6.0) {
                self.cut(self.limit * t!("DRAIN", 0.6), ended.sent);
            }
        }
        self.calm < t!("CALM", 3.0)
    }
}
