//! Learns from one route's attempts when the next may be sent.

mod outage;
mod run;
mod spacing;
mod window;

use outage::Outage;
use run::Run;
pub(crate) use spacing::PlannedRetry;
use window::Window;

use super::average::{Latency, blend};
use super::ticket::{Request, Watched};
use crate::Verdict;
use crate::time::{Time, later, secs};
use crate::verdict::Outcome;

/// The most seconds for which a route sends nothing while calls wait and none is in flight.
pub(super) const LONGEST_PAUSE: f64 = 30.0;
/// Timers fire late, so a pace may fall this many seconds behind its schedule and still catch up.
pub(super) const TIMER_LAG: f64 = 0.002;

/// An attempt that has ended, and the lane as it left it. Spans are in seconds.
pub(super) struct Ended<'a> {
    pub(super) flight: &'a Watched,
    pub(super) request: &'a Request,
    pub(super) verdict: Verdict,
    pub(super) now: Time,
    /// The longest that its call could be held.
    pub(super) patience: f64,
    /// Whether the lane is one of calls that were throttled.
    pub(super) throttled_lane: bool,
    pub(super) usual: Latency,
    /// The number of the last attempt sent.
    pub(super) sent: u64,
    pub(super) in_flight: u32,
    pub(super) waiting: usize,
}

impl Ended<'_> {
    fn latency(&self) -> f64 {
        secs(self.flight.sent, self.now)
    }
}

#[derive(Debug, Default)]
pub(super) struct Adaptive {
    errors: Run,
    timeouts: Run,
    /// When the run of errors began, and the load then.
    first_error: (Time, f64),
    /// The number and latency of the newest attempt that has succeeded.
    newest_success: (u64, f64),
    outage: Option<Outage>,
    window: Option<Window>,
    allowance: Option<f64>,
    seen_timeout: Option<f64>,
    failing: f64,
    ended: f64,
    error_floor: f64,
    expires: Time,
}

impl Adaptive {
    pub(super) fn is_engaged(&self) -> bool {
        self.outage.is_some() || self.window.is_some()
    }

    pub(super) fn is_probing(&self) -> bool {
        self.outage.as_ref().is_some_and(|it| !it.is_over())
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        let congested = self.window.as_ref().is_some_and(|it| it.congested);
        let down = self.errors.excess(self.error_floor) >= t!("CERTAIN", 6.0);
        self.is_engaged() && !congested && !down
    }

    pub(super) fn limit(&self) -> Option<f64> {
        self.window.as_ref().map(|window| window.limit)
    }

    pub(super) fn failing(&self) -> f64 {
        self.failing
    }

    pub(super) fn timeout(&self) -> f64 {
        (self.seen_timeout.or(self.allowance)).unwrap_or(f64::INFINITY)
    }

    pub(super) fn load(&self, in_flight: u32) -> f64 {
        match self.limit() {
            Some(limit) if in_flight <= 1 => limit.min(1.0),
            _ => f64::from(in_flight.max(1)),
        }
    }

    pub(super) fn next_send(&self, in_flight: u32, waiting: usize) -> Time {
        let probe = self.outage.as_ref().map(|outage| outage.next_send);
        let slot = (self.window.as_ref()).map(|window| window.next_send(in_flight, waiting));
        probe
            .max(slot)
            .map_or(Time::ZERO, |at| at.min(self.expires))
    }

    pub(super) fn sent(&mut self, now: Time, in_flight: u32, waiting: usize) {
        self.outage.take_if(|outage| !outage.sent(now, waiting));
        if let Some(window) = &mut self.window {
            window.sent(now, in_flight, waiting);
        }
    }

    pub(super) fn expire(&mut self, now: Time) {
        if now >= self.expires {
            (self.outage, self.window) = (None, None);
        }
    }

    pub(super) fn learn(&mut self, ended: &Ended<'_>) {
        let outcome = ended.verdict.outcome;
        self.error_floor = match ended.throttled_lane {
            true => t!("TFLOOR", 0.1),
            false => t!("EFLOOR", 0.35),
        };
        match outcome {
            Outcome::Success => {
                let latency = ended.latency();
                if ended.flight.number > self.newest_success.0 {
                    self.newest_success = (ended.flight.number, latency);
                }
                self.allowance = Some(ended.request.allowance);
                self.seen_timeout.take_if(|timeout| latency > *timeout);
                self.is_up(ended);
                self.answered(ended);
            }
            Outcome::Permanent => self.is_up(ended),
            Outcome::Transient | Outcome::Throttled => self.erred(ended),
            Outcome::TimedOut => self.timed_out(ended),
        }
        self.ended = (self.ended + 1.0).min(15.0);
        let failed = f64::from(!outcome.shows_health());
        blend(&mut self.failing, failed, 1.0 / (self.ended + 1.0));
        if outcome != Outcome::Permanent && self.is_engaged() {
            let scale = match self.timeout() {
                timeout if timeout.is_finite() => timeout,
                _ => 2.5,
            };
            let memory = (t!("EXPIRE", 4.0) * scale)
                .min(LONGEST_PAUSE)
                .max(4.0 * ended.latency());
            self.expires = Time::NEVER;
            let next = self.next_send(0, 0).max(ended.now);
            self.expires = later(next, memory);
        }
    }

    fn is_up(&mut self, ended: &Ended<'_>) {
        self.errors.end(self.error_floor);
        if let Some(outage) = self.outage.as_mut().filter(|it| !it.is_over()) {
            if ended.throttled_lane && ended.flight.sent <= self.first_error.0 {
                return;
            }
            outage.end(ended.now, ended.patience);
            let limit = match ended.throttled_lane {
                true => 1.0,
                false => (self.first_error.1 * t!("RESUME", 1.0)).max(1.0),
            };
            self.window.get_or_insert_with(|| Window::new(limit, ended));
        }
    }

    fn answered(&mut self, ended: &Ended<'_>) {
        self.timeouts.end(t!("OFLOOR", 0.02));
        let timeout = self.timeout();
        self.window.take_if(|it| !it.answered(ended, timeout));
    }

    fn erred(&mut self, ended: &Ended<'_>) {
        if self.errors.is_empty() && !self.is_probing() {
            self.first_error = (ended.now, ended.flight.load.into());
        }
        self.errors.fail();
        self.allowance.get_or_insert(ended.request.allowance);
        if self.errors.excess(self.error_floor) >= 1.0 {
            if !self.is_probing() {
                self.outage = Some(Outage::new(self.first_error.0));
                self.window.take_if(|window| !window.congested);
            }
            if let Some(outage) = &mut self.outage {
                outage.failed(ended.latency(), ended.patience);
                if ended.throttled_lane {
                    let asked = ended.verdict.retry_after.map(|it| it.as_secs_f64());
                    outage.pause(ended.now, asked.unwrap_or((ended.patience / 8.0).min(1.0)));
                }
            }
        }
        if ended.verdict.outcome == Outcome::Transient
            && ended.latency() > t!("QUICK", 0.125) * ended.usual.mean
        {
            self.answered(ended);
        }
    }

    fn timed_out(&mut self, ended: &Ended<'_>) {
        let (latency, request) = (ended.latency(), ended.request);
        let (number, prompt) = self.newest_success;
        let overtaken = number > ended.flight.number && prompt < t!("PROMPT", 0.5) * latency;
        let usual_allowance = self.allowance.unwrap_or(request.usual_allowance);
        let own_limit = ended.now < request.deadline && latency < 0.9 * request.allowance;
        let fair = match ended.usual.mean {
            0.0 if own_limit => 0.0,
            0.0 => usual_allowance,
            _ if own_limit => ended.usual.mean,
            _ => usual_allowance.min(2.0 * ended.usual.ample()),
        };
        if overtaken || latency < t!("FAIR", 0.9) * fair {
            return;
        }
        if own_limit {
            self.seen_timeout = Some(latency);
        }
        self.allowance.get_or_insert(request.allowance);
        self.timeouts.fail();
        let share = 1.0 - t!("WIDE", 0.0) / f64::from(ended.in_flight.max(1));
        let _ = share;
        let telling = self.timeouts.excess(t!("OFLOOR", 0.02)) >= 1.0
            && f64::from(self.timeouts.length) >= t!("WIDE", 0.1) * f64::from(ended.flight.load);
        if telling {
            self.window
                .get_or_insert_with(|| Window::new(f64::INFINITY, ended));
        }
        if let Some(window) = &mut self.window {
            window.timed_out(ended, telling);
        }
    }
}
