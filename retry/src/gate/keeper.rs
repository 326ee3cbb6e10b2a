//! Lets attempts through as the pace allows, and keeps the rest in line.
//!
//! No task runs the gate. Whichever call touches it releases those that may go, and while the
//! line waits for an instant, one call in it keeps the alarm.

use std::time::Duration;

use super::baseline::EARLY_ATTEMPTS;
use super::endpoints::Endpoints;
use super::line::Line;
use super::outage::LAG;
use super::pace::{Pace, Timing};
use super::rule::{Adaptive, GateRule};
use super::spacing::PlannedRetry;
use super::ticket::{Admission, Flight, Pass, Place, Request, Standing, Ticket};
use super::wakes::WakerHandle;
use crate::time::{Time, earlier, later, secs};
use crate::verdict::Outcome;
use crate::{StopReason, Verdict};

/// A gate's state at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GateSnapshot {
    /// Attempts that the gate let through and that have not ended.
    pub in_flight: u32,
    /// The most attempts that it now allows in flight, if it limits them.
    pub limit: Option<u32>,
    /// Whether it takes the destination to be down, and lets only probes through.
    pub closed: bool,
    /// Calls that are waiting.
    pub waiting: u32,
    /// Attempts held since the policy was built, or that would have been if it were enforced.
    pub held: u64,
    /// Calls refused because the line was full, or that would have been.
    pub refused: u64,
    /// Held calls given up because they could no longer finish in time.
    pub shed: u64,
}

#[derive(Debug, Default)]
pub(super) struct Keeper {
    rule: Adaptive,
    pace: Pace,
    endpoints: Endpoints,
    line: Line,
    /// The waiting call that will ask again unprompted, and when.
    alarm: Option<(Place, Time)>,
    in_flight: u32,
    /// Attempts in flight that an enforced gate would have in its line.
    excused: u32,
    sent: u64,
    counts: GateSnapshot,
    pub(super) to_wake: Vec<WakerHandle>,
}

impl Keeper {
    pub(super) fn configure(&mut self, rule: GateRule, timing: &Timing) {
        self.rule = match rule {
            GateRule::Adaptive(rule) => rule,
            GateRule::None {} => Adaptive {
                enforce: false,
                ..self.rule
            },
        };
        self.pace.configure(timing, self.rule.max_wait);
        while let Some(place) = self.line.newest().filter(|_| !self.rule.enforce) {
            let waker = self.give_slot(place);
            self.to_wake.extend(waker);
        }
    }

    /// The answer to a call that is not in the line, unless it would have to join.
    #[inline]
    pub(super) fn answer_at_once(
        &mut self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
    ) -> Option<Admission> {
        if let Some(pass) = self.pass_at_once(request, now) {
            return Some(self.send(ticket, now, pass));
        }
        let full = self.line.len() >= self.rule.max_waiting as usize;
        self.counts.refused += u64::from(full);
        full.then_some(Admission::Refuse(StopReason::GateFull))
    }

    pub(super) fn admit(
        &mut self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
        waker: WakerHandle,
    ) -> Admission {
        let (place, since) = match ticket.standing {
            Standing::Admitted(_) => return Admission::Go,
            Standing::Waiting { place, since } => {
                if let Some(stored) = self.line.waker(place) {
                    *stored = waker;
                }
                (place, since)
            }
            Standing::Outside => {
                if let Some(admission) = self.answer_at_once(ticket, request, now) {
                    return admission;
                }
                self.counts.held += 1;
                let due = match request.deadline {
                    Time::NEVER => later(now, self.rule.max_wait.as_secs_f64() - ticket.waited),
                    deadline => deadline,
                };
                let place = self.line.join(due, request, waker);
                ticket.standing = Standing::Waiting { place, since: now };
                (place, now)
            }
        };
        let admission = self.wait_in_line(place, request, now);
        self.keep_alarm();
        match admission {
            Admission::Go => {
                ticket.waited += secs(since, now);
                return self.send(ticket, now, Pass::Admitted);
            }
            Admission::Refuse(_) => ticket.standing = Standing::Outside,
            Admission::Hold { .. } => {}
        }
        admission
    }

    #[inline]
    fn pass_at_once(&mut self, request: &Request, now: Time) -> Option<Pass> {
        if self.endpoints.is_broken(request.endpoint) {
            return Some(Pass::Apart);
        }
        let pass = if self.line.is_empty() && self.pace.next_send(self.in_flight) <= now {
            self.pace.sent(now, 0);
            Pass::Admitted
        } else if self.endpoints.is_bystander(request.endpoint) {
            Pass::Admitted
        } else if self.rule.enforce {
            return None;
        } else if self.excused >= self.rule.max_waiting {
            self.counts.refused += 1;
            Pass::Admitted
        } else {
            self.counts.held += 1;
            self.excused += 1;
            Pass::Excused
        };
        self.in_flight += 1;
        Some(pass)
    }

    fn wait_in_line(&mut self, place: Place, request: &Request, now: Time) -> Admission {
        self.alarm = self.alarm.filter(|(keeper, _)| *keeper != place);
        self.release(now, Some(place));
        if !self.line.contains(place) {
            return Admission::Go;
        }
        // A few errors may be bad luck, so on those alone a call gets a last try, not the door.
        let last_try =
            self.pace.outage.is_doubtful() && self.pace.window_opens(self.in_flight) <= now;
        let needed = match request.deadline {
            Time::NEVER => 0.0,
            _ if last_try => self.pace.ample_time().max(LAG),
            _ => self.pace.least_time(),
        };
        let mut until = earlier(place.due, needed);
        if now < until {
            let next_send = self.pace.next_send(self.in_flight);
            if self.alarm.is_none_or(|(_, at)| at > next_send) {
                until = until.min(next_send);
                self.alarm = Some((place, until));
            }
            Admission::Hold { until }
        } else if last_try && now < request.deadline {
            self.give_slot(place);
            Admission::Go
        } else {
            self.line.leave(place);
            self.counts.shed += 1;
            Admission::Refuse(StopReason::Shed)
        }
    }

    #[inline]
    fn send(&mut self, ticket: &mut Ticket, now: Time, pass: Pass) -> Admission {
        self.sent += 1;
        let load = match self.pace.limit() {
            Some(limit) if self.in_flight <= 1 => limit.min(1.0) as f32,
            _ => self.in_flight.max(1) as f32,
        };
        ticket.standing = Standing::Admitted(Flight {
            sent: now,
            load,
            early: self.sent <= EARLY_ATTEMPTS,
            pass,
        });
        Admission::Go
    }

    /// Gives out every slot that is free, and wakes each call that gets one, unless it is `asking`.
    fn release(&mut self, now: Time, asking: Option<Place>) {
        while self.pace.next_send(self.in_flight) <= now {
            let chosen = if self.pace.outage.is_closed() {
                self.line.best_probe()
            } else {
                self.line.next(later(now, self.pace.ample_time()))
            };
            let Some(place) = chosen else { return };
            let waker = self.give_slot(place);
            self.to_wake.extend(waker.filter(|_| asking != Some(place)));
            self.pace.sent(now, self.line.len());
        }
    }

    fn give_slot(&mut self, place: Place) -> Option<WakerHandle> {
        self.in_flight += 1;
        self.line.leave(place)
    }

    /// Makes sure that some waiting call asks again by the time the next may be sent.
    fn keep_alarm(&mut self) {
        let next_send = self.pace.next_send(self.in_flight);
        if self
            .alarm
            .is_some_and(|(place, at)| at <= next_send && self.line.contains(place))
        {
            return;
        }
        self.alarm = self.line.newest().map(|place| (place, Time::ZERO));
        if let Some((place, _)) = self.alarm {
            self.to_wake.extend(self.line.waker(place).cloned());
        }
    }

    #[inline]
    pub(super) fn attempt_ended(
        &mut self,
        flight: Flight,
        request: &Request,
        verdict: Verdict,
        now: Time,
    ) {
        self.vacate(Standing::Admitted(flight));
        if verdict.outcome.shows_health() {
            self.endpoints.worked(request.endpoint);
        } else if self.endpoints.failed(request.endpoint) && verdict.outcome != Outcome::Transient {
            self.pace.forget_congestion();
        } else if let Some(place) = self
            .line
            .find(|other| other != request.endpoint && self.endpoints.is_bystander(other))
        {
            let waker = self.give_slot(place);
            self.to_wake.extend(waker);
        }
        if !self.endpoints.is_broken(request.endpoint) {
            self.pace
                .learn(&flight, request.deadline, verdict, now, self.line.len());
        }
        if !self.line.is_empty() {
            self.release(now, None);
            self.keep_alarm();
        }
    }

    /// There is no clock in a destructor, so the call that keeps the alarm passes the slot on.
    pub(super) fn abandon(&mut self, standing: Standing) {
        self.vacate(standing);
        self.keep_alarm();
    }

    #[inline]
    fn vacate(&mut self, standing: Standing) {
        let had_slot = match standing {
            Standing::Outside => false,
            Standing::Waiting { place, .. } => self.line.leave(place).is_none(),
            Standing::Admitted(Flight { pass, .. }) => {
                self.excused -= u32::from(pass == Pass::Excused);
                pass != Pass::Apart
            }
        };
        self.in_flight -= u32::from(had_slot);
    }

    pub(super) fn retry_wait(&self, retry: &PlannedRetry) -> Duration {
        if self.rule.enforce {
            self.pace.retry_wait(retry)
        } else {
            retry.wait
        }
    }

    pub(super) fn snapshot(&self) -> GateSnapshot {
        GateSnapshot {
            in_flight: self.in_flight,
            limit: self.pace.limit().map(|limit| limit.ceil() as u32),
            closed: self.pace.outage.is_closed(),
            waiting: self.line.len() as u32,
            ..self.counts
        }
    }
}
