//! A call's attempts that are in flight side by side: its *lead*, and the hedges that follow it.

use std::borrow::Borrow;

use super::Call;
use crate::attempt::Attempt;
use crate::budget::Purchase;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Policy, Verdict};

/// The most attempts of one call in flight at once, as in gRPC.
const MOST_IN_FLIGHT: u32 = 5;

/// Flags stand in for options, since all-zero state is by far the cheapest to set up.
#[derive(Debug, Default)]
pub(super) struct Hedging {
    /// When the lead was sent, if `is_on`.
    lead_sent: Time,
    /// When the next hedge is due, if `has_due`.
    due: Time,
    /// The latest time that a failed attempt was told to wait for.
    asked_until: Time,
    /// The lead's number.
    lead: u32,
    /// Attempts in flight but one.
    pub(super) others: u32,
    pub(super) is_on: bool,
    has_due: bool,
    /// Whether an attempt that failed has forbidden a retry.
    is_banned: bool,
    /// Whether a hedge has fallen due.
    is_late: bool,
}

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// When to call [`hedge`](Self::hedge), if an attempt is in flight then.
    #[inline]
    pub fn hedge_due(&self) -> Option<Time> {
        self.hedging.has_due.then_some(self.hedging.due)
    }

    /// Asks to send a hedge that is due. After a refusal none is due until the next retry.
    pub fn hedge(&mut self, now: Time) -> Option<Attempt<P>> {
        self.forgo_hedges();
        let (settings, deadline) = (self.settings(), self.deadline?);
        let shared = &*self.policy.borrow().shared;
        let brake = &shared.hedge.brake;
        if !std::mem::replace(&mut self.hedging.is_late, true) {
            brake.lead_is_late();
        }
        let is_allowed = shared.hedge.is_on()
            && self.rounds() < settings.attempt_limit()
            && self.hedging.others + 1 < MOST_IN_FLIGHT
            && now < deadline
            && brake.allows(shared.hedge.tail());
        if !is_allowed {
            return None;
        }
        let budget = &shared.budget;
        let paid = budget.buy(&settings.budget, Purchase::Hedge, &mut self.permit, || now)?;
        let mut hedge = Attempt::blank();
        if shared.gate.is_on() {
            let request = self.limits.request(shared, deadline, self.attempts);
            hedge.flight = shared.gate.admit_hedge(&mut self.ticket, &request, now);
            if hedge.flight.is_none() {
                budget.release(&mut self.permit);
                budget.refund(paid);
                return None;
            }
        }
        brake.hedge_sent();
        self.hedging.others += 1;
        self.plan_hedge(now);
        self.launch(&mut hedge, deadline, &mut || now);
        Some(hedge)
    }

    /// For a request that cannot be sent beside its attempt in flight.
    pub(crate) fn forgo_hedges(&mut self) {
        self.hedging.has_due = false;
    }

    /// Notes that an attempt with none before it in flight was sent.
    #[inline(never)]
    pub(super) fn lead(&mut self, now: Time) {
        let hedging = &mut self.hedging;
        (hedging.is_on, hedging.lead, hedging.lead_sent) = (true, self.attempts, now);
        self.policy.borrow().shared.hedge.brake.lead_sent();
        self.plan_hedge(now);
    }

    fn plan_hedge(&mut self, now: Time) {
        let delay = self
            .policy
            .borrow()
            .shared
            .hedge
            .delay(self.limits.endpoint);
        (self.hedging.has_due, self.hedging.due) =
            (delay.is_some(), now + delay.unwrap_or_default());
    }

    /// Notes that the attempt `number` has answered, so that any others are to be dropped.
    #[inline(never)]
    pub(super) fn race_won(&mut self, number: u32, now: Time) {
        if number > self.hedging.lead {
            self.policy.borrow().shared.hedge.brake.hedge_won();
        }
        self.time_lead(now);
    }

    /// Only leads are timed: a hedge is often cancelled before it has shown how slow it is.
    fn time_lead(&mut self, now: Time) {
        let latency = now.since(self.hedging.lead_sent);
        (self.policy.borrow().shared.hedge).learn(self.limits.endpoint, latency);
    }

    /// Whether an attempt that ends so leaves the call to its others.
    #[inline]
    pub(crate) fn races_on(&self, verdict: Verdict) -> bool {
        self.hedging.others > 0 && (!verdict.outcome.shows_health() || verdict.may_be_echo)
    }

    /// Notes a failure. If the call goes on with no attempt in flight, it gives the verdict on all.
    pub(super) fn join_failure(
        &mut self,
        number: u32,
        mut verdict: Verdict,
        now: Time,
    ) -> Option<Verdict> {
        if !self.hedging.is_on {
            return Some(verdict);
        }
        let races_on = self.races_on(verdict);
        let hedging = &mut self.hedging;
        if races_on {
            hedging.others -= 1;
            hedging.is_banned |= !verdict.repeatable;
            let asked_until = now + verdict.retry_after.unwrap_or_default();
            hedging.asked_until = hedging.asked_until.max(asked_until);
            // Anything else says that more copies would be useless or unwelcome.
            let is_chance = verdict == Verdict::transient() || verdict == Verdict::timed_out();
            if !is_chance {
                self.forgo_hedges();
            }
            return None;
        }
        verdict.repeatable &= !hedging.is_banned;
        if hedging.asked_until > now {
            verdict.retry_after = verdict
                .retry_after
                .max(Some(hedging.asked_until.since(now)));
        }
        match verdict.outcome {
            Outcome::Permanent => self.race_won(number, now),
            Outcome::TimedOut => self.time_lead(now),
            // An error that came quickly says nothing of how long answers take.
            _ => {}
        }
        self.hedging = Hedging::default();
        Some(verdict)
    }
}
