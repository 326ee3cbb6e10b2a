//! A call's attempts that are in flight side by side: its *lead*, and the hedges that follow it.

use std::borrow::Borrow;

use super::{Call, request};
use crate::attempt::Attempt;
use crate::budget::Purchase;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Policy, Verdict};

/// The most attempts of one call in flight at once, as in gRPC.
const MOST_IN_FLIGHT: u8 = 5;

#[derive(Debug)]
pub(super) struct Hedging {
    /// When the lead was sent, if the policy hedges.
    lead_sent: Time,
    /// When the next hedge is due.
    due: Time,
    /// The latest time that a failed attempt was told to wait for.
    asked_until: Time,
    /// Attempts in flight but one.
    pub(super) others: u8,
    /// Whether no failed attempt has forbidden a retry.
    repeatable: bool,
}

impl Hedging {
    pub(super) const NONE: Self = Self {
        lead_sent: Time::NEVER,
        due: Time::NEVER,
        asked_until: Time::ZERO,
        others: 0,
        repeatable: true,
    };

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.lead_sent != Time::NEVER
    }
}

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// When to call [`hedge`](Self::hedge), if an attempt is in flight then.
    #[inline]
    pub fn hedge_due(&self) -> Option<Time> {
        (self.hedging.due != Time::NEVER).then_some(self.hedging.due)
    }

    /// Asks to send a hedge that is due. After a refusal none is due until the next retry.
    pub fn hedge(&mut self, now: Time) -> Option<Attempt<P>> {
        self.forgo_hedges();
        let (settings, deadline) = (self.settings(), self.deadline?);
        let shared = &*self.policy.borrow().shared;
        let is_allowed = shared.hedge.is_on()
            && self.rounds() < settings.attempt_limit()
            && self.hedging.others + 1 < MOST_IN_FLIGHT
            && now < deadline;
        if !is_allowed {
            return None;
        }
        let budget = &shared.budget;
        let paid = budget.buy(&settings.budget, Purchase::Hedge, &mut self.permit, || now)?;
        let mut flight = None;
        if shared.gate.is_on() {
            let request = request(shared, &self.options, deadline, self.attempts);
            flight = shared.gate.admit_hedge(&mut self.ticket, &request, now);
            if flight.is_none() {
                budget.release(&mut self.permit);
                budget.refund(paid);
                return None;
            }
        }
        self.hedging.others += 1;
        self.plan_hedge(now);
        Some(self.launch(flight, deadline, &mut || now))
    }

    /// For a request that cannot be sent beside its attempt in flight.
    pub(crate) fn forgo_hedges(&mut self) {
        self.hedging.due = Time::NEVER;
    }

    /// Notes that an attempt with none before it in flight was sent.
    #[inline(never)]
    pub(super) fn lead(&mut self, now: Time) {
        self.hedging.lead_sent = now;
        self.plan_hedge(now);
    }

    fn plan_hedge(&mut self, now: Time) {
        let delays = &self.policy.borrow().shared.hedge;
        let delay = delays.of(self.options.endpoint.unwrap_or_default());
        self.hedging.due = delay.map_or(Time::NEVER, |delay| now + delay);
    }

    /// Only leads are timed: a hedge is often cancelled before it has shown how slow it is.
    #[inline(never)]
    pub(super) fn time_lead(&mut self, now: Time) {
        let delays = &self.policy.borrow().shared.hedge;
        let latency = now.since(self.hedging.lead_sent);
        delays.learn(self.options.endpoint.unwrap_or_default(), latency);
    }

    /// Notes a failure. If no other attempt is in flight, it gives the verdict on them all.
    pub(super) fn join_failure(&mut self, mut verdict: Verdict, now: Time) -> Option<Verdict> {
        if !self.hedging.is_on() {
            return Some(verdict);
        }
        let hedging = &mut self.hedging;
        if hedging.others > 0 {
            hedging.others -= 1;
            hedging.repeatable &= verdict.repeatable;
            let asked_until = now + verdict.retry_after.unwrap_or_default();
            hedging.asked_until = hedging.asked_until.max(asked_until);
            // Anything else says that more copies would be useless or unwelcome.
            let is_chance = verdict == Verdict::transient() || verdict == Verdict::timed_out();
            if !is_chance {
                self.forgo_hedges();
            }
            return None;
        }
        verdict.repeatable &= hedging.repeatable;
        if hedging.asked_until > now {
            verdict.retry_after = verdict
                .retry_after
                .max(Some(hedging.asked_until.since(now)));
        }
        // An error that came quickly says nothing of how long answers take.
        if verdict.outcome == Outcome::TimedOut {
            self.time_lead(now);
        }
        self.hedging = Hedging::NONE;
        Some(verdict)
    }
}
