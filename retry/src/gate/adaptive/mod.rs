//! Learns from one route's attempts when the next may be sent.
//!
//! A `run` of errors, once the `pulse` of answers has stopped, starts an `outage`, in which only
//! probes go through. A run of timeouts that their `timing` does not explain, or `refusals`, start a
//! `window`, which limits the attempts in flight. A window also follows an outage, so that the calls
//! that waited do not start the next, and meets `bursts` like one that has just timed out.

mod answers;
mod bursts;
mod gradient;
mod outage;
mod pulse;
mod refusals;
mod run;
mod spacing;
mod timing;
mod window;

use bursts::Bursts;
use outage::Outage;
use pulse::Pulse;
use refusals::{Lesson, Refusals};
use run::Run;
pub(crate) use spacing::PlannedRetry;
use timing::{Cause, Timing};
use window::Window;

use super::average::{Latency, blend};
use super::ticket::{Request, Watched};
use crate::Verdict;
use crate::time::{Time, later};
use crate::verdict::Outcome;

/// The most seconds for which a route sends nothing while calls wait. Few answers take longer, so
/// sending this often adds little to a queue.
pub(super) const LONGEST_PAUSE: f64 = 60.0;
/// Timers fire late, so a pace may fall this many seconds behind its schedule and still catch up.
pub(super) const TIMER_LAG: f64 = 0.002;

/// The least shares of attempts that are expected to fail by chance. Errors come in clumps, so it
/// takes 5 in a row. Timeouts cost the server its work, and a throttled call was told outright.
const CHANCE_OF_ERROR: f64 = 0.35;
const CHANCE_OF_TIMEOUT: f64 = 0.02;
const CHANCE_OF_THROTTLE: f64 = 0.1;
/// A run of errors this many times too long for chance leaves no doubt that the route is down.
const CERTAIN: f64 = 3.0;
/// An error within this share of the usual latency is a refusal, which took the server no work.
const REFUSAL: f64 = 0.125;
/// An outage or a window ends if no attempt confirms it for this many times as long as one takes,
/// which is time enough for another to be sent and to fail. Quick ones count as a timeout or a second.
const MEMORY: f64 = 4.0;
/// While a window that follows a quota's pause is this small, the quota still has room.
const FRESH_QUOTA: f64 = 8.0;
/// The share of attempts that fail is a mean over this many, as the usual run is.
const FAILING_OVER: f64 = 16.0;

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
        self.flight.latency(self.request, self.now)
    }

    fn load(&self) -> f64 {
        self.flight.load.into()
    }

    fn took_work(&self) -> bool {
        self.latency() > REFUSAL * self.usual.mean
    }

    fn chance_of_error(&self) -> f64 {
        match self.throttled_lane {
            true => CHANCE_OF_THROTTLE,
            false => CHANCE_OF_ERROR,
        }
    }
}

/// Spans are in seconds.
#[derive(Debug, Default)]
pub(super) struct Adaptive {
    errors: Run,
    timeouts: Run,
    timing: Timing,
    pulse: Pulse,
    refusals: Refusals,
    bursts: Bursts,
    /// Whether its calls were throttled.
    has_quota: bool,
    /// The load at which the last attempt that was served had been sent.
    served_load: f64,
    /// When the run of errors began, and the load that the route was carrying.
    first_error: (Time, f64),
    /// The number of the last attempt sent before a quota was seen to run out.
    quota_ran_out: u64,
    outage: Option<Outage>,
    window: Option<Window>,
    /// When the outage and the window end, unless an attempt confirms them.
    expires: Time,
    is_late: bool,
    /// The share of recent attempts that failed, and how many attempts that rests on.
    failing: (f64, f64),
}

impl Adaptive {
    pub(super) fn is_engaged(&self) -> bool {
        self.outage.is_some() || self.window.is_some()
    }

    /// Whether it holds calls, or may be about to.
    pub(super) fn may_hold(&self) -> bool {
        self.is_engaged() || self.errors.excess(CHANCE_OF_ERROR) >= 1.0
    }

    pub(super) fn is_probing(&self) -> bool {
        self.outage.as_ref().is_some_and(|it| !it.is_over())
    }

    /// Whether it holds calls on evidence that is too slight to fail one unsent.
    pub(super) fn is_in_doubt(&self) -> bool {
        let congested = self.window.as_ref().is_some_and(|it| it.congested);
        self.is_engaged() && !congested && self.errors.excess(CHANCE_OF_ERROR) < CERTAIN
    }

    /// Whether the next attempt may well fail: it is a probe, or a quota is being used up again.
    pub(super) fn is_risky(&self) -> bool {
        self.is_probing() || (self.has_quota && self.limit().is_some_and(|it| it > FRESH_QUOTA))
    }

    /// Whether an attempt has run out of time since the last answer, so that how long answers took
    /// is no guide.
    pub(super) fn is_late(&self) -> bool {
        self.is_late
    }

    /// Whether a call that comes now passes the line.
    pub(super) fn is_waived(&self, now: Time) -> bool {
        !self.is_probing() && (self.window.as_ref()).is_some_and(|it| now < it.waived_until)
    }

    pub(super) fn limit(&self) -> Option<f64> {
        self.window.as_ref().map(|window| window.limit)
    }

    pub(super) fn quickest_of_burst(&self, number: u64) -> Option<f64> {
        self.bursts.quickest_beside(number)
    }

    pub(super) fn failing(&self) -> f64 {
        self.failing.0
    }

    pub(super) fn timeout(&self) -> f64 {
        self.timing.timeout()
    }

    /// The load that this many attempts in flight stand for.
    pub(super) fn load(&self, in_flight: u32) -> f64 {
        match self.limit() {
            Some(limit) if in_flight <= 1 => limit.min(1.0),
            _ => f64::from(in_flight.max(1)),
        }
    }

    pub(super) fn next_send(&self, in_flight: u32, waiting: usize) -> Time {
        self.paced(in_flight, waiting).min(self.expires)
    }

    fn paced(&self, in_flight: u32, waiting: usize) -> Time {
        let probe = self.outage.as_ref().map(|outage| outage.next_send);
        let slot = (self.window.as_ref()).map(|window| window.next_send(in_flight, waiting));
        probe.max(slot).unwrap_or(Time::ZERO)
    }

    pub(super) fn sent(&mut self, now: Time, in_flight: u32, waiting: usize) {
        self.outage.take_if(|outage| !outage.sent(now, waiting));
        if let Some(window) = &mut self.window {
            window.sent(now, in_flight, waiting);
        }
    }

    /// Notes a call that comes after `sent` attempts. If the policy now allows attempts longer,
    /// their timeouts are no evidence.
    pub(super) fn called(&mut self, request: &Request, sent: u64) {
        if self.timing.is_raised_by(request) {
            self.forget_timeouts(sent);
        }
    }

    /// Notes a call that finds no other in flight or waiting, after `sent` attempts.
    pub(super) fn found_idle(&mut self, sent: u64) {
        self.bursts.route_is_idle(sent);
    }

    /// Limits a burst that has grown as large as the last could safely be.
    pub(super) fn meet_burst(
        &mut self,
        sent: u64,
        in_flight: u32,
        usual: &Latency,
        patience: f64,
        now: Time,
    ) {
        if self.bursts.holds(sent, in_flight, patience, now) && !self.is_engaged() {
            self.window = Some(Window::at_usual_pace(in_flight.into(), usual, now));
            self.confirm(usual.mean, now);
        }
    }

    /// Those of the attempts up to `sent` are no evidence any more.
    pub(super) fn forget_timeouts(&mut self, sent: u64) {
        (self.window, self.timeouts) = (None, Run::default());
        self.timing.forget(sent);
        self.bursts.forget();
    }

    pub(super) fn expire(&mut self, now: Time) {
        if self.is_engaged() && now >= self.expires {
            (self.outage, self.window) = (None, None);
        }
    }

    pub(super) fn learn(&mut self, ended: &Ended<'_>) {
        let outcome = ended.verdict.outcome;
        self.has_quota = ended.throttled_lane;
        // A shield refuses what it cannot hold for long, which takes more than a memory to justify.
        if ended.request.precedence.is_none() {
            self.bursts.attempt_ended(ended);
        }
        match outcome {
            Outcome::Success => {
                self.timing.succeeded(ended);
                self.is_up(ended);
                self.served(ended);
            }
            Outcome::Permanent => {
                self.is_up(ended);
                if ended.took_work() {
                    self.served(ended);
                }
            }
            Outcome::Transient | Outcome::Throttled | Outcome::Overloaded => self.erred(ended),
            Outcome::TimedOut => self.timed_out(ended),
        }
        let (share, count) = &mut self.failing;
        *count = (*count + 1.0).min(FAILING_OVER - 1.0);
        let failed = f64::from(!outcome.shows_health());
        blend(share, failed, 1.0 / (*count + 1.0));
        let confirms = !outcome.shows_health() || (ended.waiting > 0 && ended.took_work());
        if confirms && self.is_engaged() {
            self.confirm(ended.latency().max(ended.usual.mean), ended.now);
        }
    }

    /// Keeps the outage and the window until attempts that take `latency` have had time to end.
    fn confirm(&mut self, latency: f64, now: Time) {
        let span = latency.max(self.timeout().min(1.0));
        let next = self.paced(0, 0).max(now);
        self.expires = self.expires.max(later(next, MEMORY * span));
    }

    fn is_up(&mut self, ended: &Ended<'_>) {
        let (_, load) = self.first_error;
        // That a quota had room before it ran out says nothing, and nor does the load then.
        if ended.throttled_lane && ended.flight.number <= self.quota_ran_out {
            return;
        }
        let after_errors = !self.errors.is_empty() || !self.timeouts.is_empty();
        self.pulse.beat(ended.now, self.is_engaged(), after_errors);
        self.errors.end(ended.chance_of_error(), 1.0);
        let Some(outage) = self.outage.as_mut().filter(|it| !it.is_over()) else {
            return;
        };
        let limit = if ended.throttled_lane { 1.0 } else { load };
        outage.end(ended.now, ended.patience);
        if ended.waiting as f64 > limit || ended.throttled_lane {
            (self.window).get_or_insert_with(|| Window::new(limit.max(1.0), ended));
        }
    }

    /// The attempt went through whatever queue there is, and came back in time.
    fn served(&mut self, ended: &Ended<'_>) {
        (self.is_late, self.served_load) = (false, ended.load());
        self.timeouts.end(CHANCE_OF_TIMEOUT, ended.load());
        self.refusals.answered(ended.load());
        let timeout = self.timeout();
        self.window.take_if(|it| !it.answered(ended, timeout));
        let saves_line = |it: &Window| it.saves_line(ended.waiting, timeout);
        (self.bursts).answered(ended, self.window.as_ref().is_some_and(saves_line));
    }

    fn erred(&mut self, ended: &Ended<'_>) {
        if self.errors.is_empty() && !self.is_probing() {
            self.first_error = (ended.now, ended.load().max(self.served_load));
            self.quota_ran_out = ended.sent;
        }
        self.errors.fail();
        self.timing.failed(ended);
        // A quota that has run out before, and then served a stretch of calls, has run out again.
        let again = self.has_quota && self.window.is_some() && self.failing() < CHANCE_OF_THROTTLE;
        // Quick errors outrun slow answers, so attempts in flight count as if they will succeed.
        let is_silent = self.pulse.has_stopped(self.first_error.0, ended.now)
            && self.errors.len() >= ended.in_flight
            && (ended.took_work() || !self.refusals.precedes_trial(ended));
        let telling = self.errors.excess(ended.chance_of_error()) >= 1.0;
        if again || (telling && (is_silent || self.has_quota)) {
            self.is_down(ended);
        }
        match ended.verdict.outcome {
            Outcome::Transient if self.is_proxy_timeout(ended) => self.timed_out(ended),
            Outcome::Transient if ended.took_work() => self.served(ended),
            Outcome::Transient if ended.usual.mean > 0.0 && !self.is_probing() => {
                self.refused(ended)
            }
            _ => {}
        }
    }

    /// Whether an error is one of a run that took longer than successes do, as a proxy's 504s are.
    fn is_proxy_timeout(&self, ended: &Ended<'_>) -> bool {
        let is_slow = self.timing.outlasts_successes(ended.latency());
        let is_known = self.window.is_some() && self.timing.has_seen_shorter_timeout();
        is_slow && !self.is_probing() && (is_known || self.errors.excess(CHANCE_OF_ERROR) >= 1.0)
    }

    fn refused(&mut self, ended: &Ended<'_>) {
        let is_burst = self.bursts.has_route_to_itself(ended);
        match self
            .refusals
            .refused(ended, self.window.is_some(), is_burst)
        {
            Lesson::Nothing => {}
            Lesson::Limit(limit) => {
                let window = self.window.get_or_insert_with(|| Window::new(limit, ended));
                window.refused(limit, ended, is_burst);
            }
            Lesson::NotLoad => drop(self.window.take_if(|it| it.can_lift(ended.waiting))),
        }
    }

    fn is_down(&mut self, ended: &Ended<'_>) {
        if !self.is_probing() {
            self.outage = None;
            self.window.take_if(|window| !window.congested);
        }
        let outage = (self.outage).get_or_insert_with(|| Outage::new(self.first_error.0));
        outage.failed(ended.latency(), ended.patience);
        if ended.throttled_lane {
            self.quota_ran_out = ended.sent;
            outage.throttled(ended.now, ended.verdict.retry_after, ended.patience);
        }
    }

    fn timed_out(&mut self, ended: &Ended<'_>) {
        self.is_late = true;
        match self.timing.timed_out(ended) {
            Cause::Caller => return,
            Cause::Chance => return self.timeouts.excuse(),
            Cause::Unknown => self.timeouts.fail(),
        }
        let telling = self.timeouts.excess(CHANCE_OF_TIMEOUT) >= 1.0
            || (ended.request.is_queued && self.window.is_none());
        if telling && self.window.is_none() {
            // The answers to a burst come closer together than the route could keep up.
            let carried =
                (self.pulse.rate() * self.timing.quickest_success()).min(self.served_load);
            self.window = Some(Window::after_timeouts(carried, ended));
        }
        if let Some(window) = &mut self.window {
            if telling {
                window.may_resume(self.bursts.timed_out(ended));
            }
            window.timed_out(ended, telling);
        }
    }
}
