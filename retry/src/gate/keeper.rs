//! Everything behind the gate's lock: it takes each call to its lane or to the breaker, and counts.

use std::mem::discriminant;
use std::time::Duration;

use super::adaptive::{Adaptive, Ended, PlannedRetry};
use super::breaker::Breaker;
use super::bypass::Streak;
use super::lane::{Lane, Turn};
use super::reserve::{Grant, Reserve};
use super::routes::{LaneId, Routes};
use super::rule::GateRule;
use super::snapshot::{GateSnapshot, GateState};
use super::ticket::{Admission, Place, Request, Standing, Ticket, Watched};
use super::wakes::WakerHandle;
use crate::time::{Time, later, secs};
use crate::verdict::Outcome;
use crate::{StopReason, Verdict};

/// A retry that joins a line this long takes another attempt's turn, so it adds no load and the
/// reserve gives it credit. It is about as many probes as are sent while one call can wait.
const LONG_LINE: usize = 32;
/// The most in service while a shield's limit is waived. It meets all the callers at once, whose
/// requests would be a new overload.
const WAIVED_AT_A_SHIELD: u32 = 16;
/// Seconds between sweeps of idle lanes. Only the snapshot and the bypass wait for one.
const SWEEP_GAP: f64 = 1.0;

#[derive(Debug, Default)]
pub(super) struct Keeper {
    rule: GateRule,
    /// How often the gate has changed its kind.
    generation: u32,
    routes: Routes,
    breaker: Breaker,
    pub(super) reserve: Reserve,
    /// Attempts in flight that an enforced gate would have in its line.
    excused: u32,
    counts: GateSnapshot,
    /// When lanes that no call comes to are next checked for what has expired.
    next_sweep: Time,
    pub(super) streak: Streak,
    pub(super) to_wake: Vec<WakerHandle>,
}

impl Keeper {
    pub(super) fn configure(&mut self, rule: GateRule) {
        let is_new_kind = discriminant(&rule) != discriminant(&self.rule);
        if is_new_kind {
            self.routes.prepare();
            self.generation = self.generation.wrapping_add(1);
        }
        let breaker = match rule {
            GateRule::Breaker(breaker) => Some(breaker),
            _ => None,
        };
        let sent = self.routes.iter().next().map_or(0, |common| common.sent);
        self.breaker.configure(breaker, sent);
        self.rule = rule;
        for lane in self.routes.iter_mut() {
            lane.max_in_flight = rule.max_in_flight();
            if is_new_kind {
                lane.adaptive = Adaptive::default();
            }
            if is_new_kind || !rule.is_enforced() {
                lane.release_all(&mut self.to_wake);
            }
            lane.keep_alarm(&mut self.to_wake);
        }
    }

    /// Whether successes have nothing to teach it.
    pub(super) fn is_idle(&self) -> bool {
        self.rule.is_adaptive()
            && self.reserve.is_full()
            && !self.routes.iter().any(Lane::is_rationed)
    }

    fn waiting(&self) -> u32 {
        self.routes.iter().map(|lane| lane.line.len() as u32).sum()
    }

    fn lane_for(&mut self, ticket: &mut Ticket, request: &Request, now: Time) -> LaneId {
        if !self.rule.is_adaptive() {
            return LaneId::COMMON;
        }
        let routes = &mut self.routes;
        let route = *(ticket.route).get_or_insert_with(|| routes.route_of(request.endpoint, now));
        routes.lane_for(route, ticket.last == Some(Outcome::Throttled), now)
    }

    /// The answer to a call that is not in a line, unless it would have to join one.
    pub(super) fn arrive(
        &mut self,
        ticket: &mut Ticket,
        request: &Request,
        nested: bool,
        now: Time,
    ) -> Option<Admission> {
        let (id, patience) = (self.lane_for(ticket, request, now), self.patience(request));
        let (enforced, is_adaptive) = (self.rule.is_enforced(), self.rule.is_adaptive());
        let lane = &mut self.routes[id];
        lane.expire(now);
        lane.called(request, patience, now);
        if !lane.line.is_empty() {
            lane.keep_alarm(&mut self.to_wake);
        }
        let has_room = lane.has_room(now);
        let is_few = request.precedence.is_none() || lane.in_flight < WAIVED_AT_A_SHIELD;
        let passes = nested || (request.attempts == 0 && is_few && lane.adaptive.is_waived(now));
        let (goes, is_long) = (has_room || passes, lane.line.len() >= LONG_LINE);
        let refusal = if !self.breaker.admits(lane.sent, nested, now) {
            Some(StopReason::CircuitOpen)
        } else {
            let is_full = || self.waiting() + self.excused >= self.rule.line().max_waiting;
            (!goes && is_full()).then_some(StopReason::GateFull)
        };
        self.counts.refused += u64::from(refusal.is_some());
        if enforced {
            if let Some(reason) = refusal {
                return Some(Admission::Refuse(reason));
            }
            let on_credit = !goes && is_long && self.reserve.has_tokens();
            if is_adaptive && !on_credit && !self.reserve.charge(ticket, now) {
                return Some(Admission::Refuse(StopReason::BudgetExhausted));
            }
            if !goes {
                return None;
            }
        }
        let excused = !goes && refusal.is_none();
        self.counts.held += u64::from(excused);
        self.excused += u32::from(excused);
        let lane = &mut self.routes[id];
        match has_room {
            true => lane.take_slot(now),
            false => lane.in_flight += 1,
        }
        let mut flight = lane.launch(id, now);
        flight.excused = excused;
        flight.judged &= !nested && refusal.is_none();
        flight.rationed |= self.breaker.state() != GateState::Passing;
        Some(Admission::Go(flight))
    }

    /// Lets a hedge through only if it need not wait, and nothing says that its route is in trouble.
    pub(super) fn admit_hedge(
        &mut self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
    ) -> Option<Watched> {
        let id = self.lane_for(ticket, request, now);
        let lane = &mut self.routes[id];
        lane.expire(now);
        let is_calm = lane.has_room(now)
            && !lane.adaptive.may_hold()
            && self.breaker.state() == GateState::Passing;
        let goes = !self.rule.is_enforced()
            || (is_calm && (!self.rule.is_adaptive() || self.reserve.pays_for_hedge()));
        goes.then(|| {
            lane.in_flight += 1;
            lane.launch(id, now)
        })
    }

    /// Puts a call in its line if it is not there yet, and says what becomes of it.
    pub(super) fn wait(
        &mut self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
        waker: WakerHandle,
    ) -> Admission {
        // A call that waited at a gate of another kind has yet to pass this one.
        if let Some(old) = (ticket.standing).take_if(|it| it.generation != self.generation) {
            ticket.waited += secs(old.since, now) as f32;
            self.leave(old.lane, old.place);
        }
        let standing = match ticket.standing {
            Some(standing) => {
                if let Some(stored) = self.routes[standing.lane].line.waker(standing.place) {
                    *stored = waker;
                }
                standing
            }
            // Things may have changed while the lock was let go.
            None => match self.arrive(ticket, request, false, now) {
                Some(admission) => return admission,
                None => self.join(ticket, request, now, waker),
            },
        };
        let (place, patience) = (standing.place, self.patience(request));
        let lane = &mut self.routes[standing.lane];
        let turn = lane.turn_of(place, request, patience, now, &mut self.to_wake);
        ticket.standing = matches!(turn, Turn::Later(_)).then_some(standing);
        match turn {
            Turn::Later(until) => return Admission::Hold { until },
            Turn::Now => {}
            Turn::LastTry if self.reserve.charge(ticket, now) => lane.in_flight += 1,
            Turn::LastTry | Turn::Never => {
                self.counts.shed += 1;
                return Admission::Refuse(StopReason::Shed);
            }
        }
        ticket.waited += secs(standing.since, now) as f32;
        let mut flight = lane.launch(standing.lane, now);
        flight.waited =
            request.precedence.is_none() && secs(standing.since, now) > lane.latency.mean;
        flight.on_credit =
            self.rule.is_adaptive() && ticket.unpaid.is_some() && !lane.adaptive.is_probing();
        Admission::Go(flight)
    }

    fn join(
        &mut self,
        ticket: &mut Ticket,
        request: &Request,
        now: Time,
        waker: WakerHandle,
    ) -> Standing {
        self.counts.held += 1;
        let due = match request.deadline {
            // A shield ends its own waits.
            _ if request.precedence.is_some() => Time::NEVER,
            Time::NEVER => later(now, self.patience(request) - f64::from(ticket.waited)),
            deadline => deadline,
        };
        let lane = self.lane_for(ticket, request, now);
        let place = self.routes[lane].line.join(due, request, waker);
        Standing {
            lane,
            place,
            since: now,
            generation: self.generation,
        }
    }

    /// The longest that a call can be held, in seconds.
    fn patience(&self, request: &Request) -> f64 {
        match request.deadline {
            Time::NEVER => self.rule.line().max_wait.as_secs_f64(),
            _ => request.patience,
        }
    }

    /// `before` is how the call's attempt before this one ended.
    pub(super) fn attempt_ended(
        &mut self,
        flight: &Watched,
        request: &Request,
        before: Option<Outcome>,
        verdict: Verdict,
        now: Time,
    ) {
        let (is_adaptive, patience) = (self.rule.is_adaptive(), self.patience(request));
        let throttled_lane = self.routes.is_for_throttled(flight.lane);
        self.excused -= u32::from(flight.excused);
        let lane = &mut self.routes[flight.lane];
        lane.in_flight -= 1;
        lane.last_used = now;
        if flight.judged {
            (self.breaker).attempt_ended(flight.number, lane.sent, verdict.outcome, now);
        }
        if before.is_some() {
            self.reserve.retry_ended(verdict.is_success());
        }
        if verdict.is_success() {
            self.reserve.succeeded(before);
            let latency = flight.latency(request, now);
            let quickest = lane.adaptive.quickest_of_burst(flight.number);
            lane.latency
                .add(latency, quickest.map_or(latency, |it| it.min(latency)));
        } else if flight.on_credit {
            self.reserve.pays_for(verdict.outcome, now);
        }
        if is_adaptive {
            lane.adaptive.learn(&Ended {
                flight,
                request,
                verdict,
                now,
                patience,
                throttled_lane,
                usual: lane.latency,
                sent: lane.sent,
                in_flight: lane.in_flight,
                waiting: lane.line.len() + std::mem::take(&mut lane.turned_away) as usize,
            });
        }
        if !lane.line.is_empty() {
            lane.release(now, None, &mut self.to_wake);
            lane.keep_alarm(&mut self.to_wake);
        }
        if now >= self.next_sweep {
            self.next_sweep = later(now, SWEEP_GAP);
            let idle = self.routes.iter_mut().filter(|lane| lane.line.is_empty());
            idle.for_each(|lane| lane.expire(now));
        }
    }

    /// There is no clock in a destructor, so the call that keeps the alarm passes the slot on.
    pub(super) fn cancel(&mut self, flight: &Watched) {
        self.excused -= u32::from(flight.excused);
        if flight.judged {
            self.breaker.cancel(flight.number);
        }
        let lane = &mut self.routes[flight.lane];
        lane.in_flight -= 1;
        if flight.waited {
            lane.line.served_too_late();
        }
        lane.keep_alarm(&mut self.to_wake);
    }

    /// Passes the slot of an attempt on, which has been answered but not yet judged. If it is a
    /// breaker's trial, it stays one.
    #[cfg(feature = "tonic-014")]
    pub(super) fn land(&mut self, flight: &Watched, now: Time) {
        self.cancel(&Watched {
            waited: false,
            judged: false,
            ..*flight
        });
        let lane = &mut self.routes[flight.lane];
        lane.last_used = now;
        if !lane.line.is_empty() {
            lane.release(now, None, &mut self.to_wake);
            lane.keep_alarm(&mut self.to_wake);
        }
    }

    #[cfg(feature = "tonic-014")]
    pub(super) fn relaunch(&mut self, flight: &Watched) {
        self.routes[flight.lane].in_flight += 1;
    }

    /// Takes a call out of its line, or takes back the slot that it was given.
    pub(super) fn leave(&mut self, lane: LaneId, place: Place) {
        let lane = &mut self.routes[lane];
        lane.in_flight -= u32::from(lane.line.leave(place).is_none());
        lane.keep_alarm(&mut self.to_wake);
    }

    pub(super) fn turn_away(&mut self, id: LaneId, place: Place) {
        let lane = &mut self.routes[id];
        lane.turned_away = lane.turned_away.saturating_add(1);
        self.leave(id, place);
    }

    pub(super) fn retry_wait(&self, ticket: &Ticket, retry: &PlannedRetry) -> Duration {
        let lane = ticket.route.and_then(|route| self.routes.find(route));
        match lane.filter(|_| self.rule.is_adaptive() && self.rule.is_enforced()) {
            Some(lane) => self.routes[lane].retry_wait(retry),
            None => retry.wait,
        }
    }

    /// Whether the reserve allows a retry. It refuses now if it can, while the caller can still keep the
    /// last answer. One that may come to join a line pays when it arrives.
    pub(super) fn grants_retry(&mut self, ticket: &mut Ticket, now: Time) -> Grant {
        if !self.rule.is_adaptive() || !self.rule.is_enforced() {
            return Grant::Given;
        }
        let lane = ticket.route.and_then(|route| self.routes.find(route));
        let may_wait = ticket.last == Some(Outcome::Throttled)
            || lane.is_some_and(|it| self.routes[it].adaptive.may_hold());
        match (may_wait && self.reserve.has_tokens()) || self.reserve.charge(ticket, now) {
            true => Grant::Given,
            false => self.reserve.refusal(),
        }
    }

    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(super) fn lane_of(&mut self, route: super::routes::RouteKey) -> Option<&mut Lane> {
        let lane = self.routes.find(route)?;
        Some(&mut self.routes[lane])
    }

    pub(super) fn snapshot(&self) -> GateSnapshot {
        let lanes = || self.routes.iter();
        let adaptive_limit = || {
            let limits = lanes().filter_map(|lane| lane.adaptive.limit());
            limits
                .map(|it| it.ceil() as u32)
                .reduce(u32::saturating_add)
        };
        let limit = self.rule.max_in_flight().or_else(adaptive_limit);
        let state = if lanes().any(|lane| lane.adaptive.is_probing()) {
            GateState::Probing
        } else if lanes().any(Lane::is_rationed) {
            GateState::Limiting
        } else {
            self.breaker.state()
        };
        GateSnapshot {
            state,
            in_flight: lanes().map(|lane| lane.in_flight).sum(),
            limit,
            closed: matches!(state, GateState::Probing | GateState::Refusing),
            waiting: self.waiting(),
            ..self.counts
        }
    }
}
