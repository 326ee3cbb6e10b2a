//! A call's attempts that are in flight side by side: its *lead*, and the hedges that follow it.

use std::borrow::Borrow;

use super::Call;
use crate::attempt::Attempt;
use crate::budget::Purchase;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Policy, Verdict};

/// The most attempts of one call in flight at once, as in gRPC.
const MOST_IN_FLIGHT: u8 = 5;
/// How often the brake is asked again, since a spell of late calls may be over while one is still slow.
const MOST_PUT_OFF: u8 = 3;

/// The attempts since the last lead.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rivals {
    /// Hedges sent.
    hedges: u32,
    /// How often one has been put off.
    put_off: u8,
    /// Attempts in flight but one.
    others: u8,
    /// The latest time that one which failed was told to wait for.
    asked_until: Time,
    /// Whether one which failed has forbidden a retry.
    is_banned: bool,
}

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// When to call [`hedge`](Self::hedge), if an attempt is in flight then.
    #[inline]
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub fn hedge_due(&self) -> Option<Time> {
        (self.hedge_due != Time::NEVER).then_some(self.hedge_due)
    }

    /// Asks to send a hedge that is due. After a refusal, another may be due later.
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub fn hedge(&mut self, now: Time) -> Option<Attempt<P>> {
        let is_first_time = self.pass_hedge_up();
        let (settings, deadline) = (self.settings(), self.deadline?);
        let shared = &*self.policy.borrow().shared;
        let is_allowed = shared.hedge.is_on()
            && self.rounds() < settings.attempt_limit()
            && self.rivals().others + 1 < MOST_IN_FLIGHT
            && now < deadline;
        if !is_allowed {
            return None;
        }
        let brake = &shared.hedge.brake;
        if !(brake.allows(shared.hedge.tail()) || (is_first_time && brake.probes())) {
            if self.rivals().put_off < MOST_PUT_OFF {
                self.trouble.force().rivals.put_off += 1;
                self.plan_hedge(now);
            }
            return None;
        }
        let budget = &shared.budget;
        let mut hedge = Attempt::blank();
        let paid = budget.buy(&settings.budget, Purchase::Hedge, &mut hedge.permit, || now)?;
        let trouble = self.trouble.force();
        if shared.gate.is_on() {
            let request = self.limits.request(shared, deadline, self.attempts);
            hedge.flight = shared.gate.admit_hedge(&mut trouble.ticket, &request, now);
            if hedge.flight.is_none() {
                budget.release(&mut hedge.permit);
                budget.refund(paid);
                return None;
            }
        }
        brake.hedge_sent();
        trouble.rivals.hedges += 1;
        trouble.rivals.others += 1;
        self.plan_hedge(now);
        self.launch(&mut hedge, deadline, &mut || now);
        Some(hedge)
    }

    /// For a hedge that cannot be sent, though it may be later: the body may have been recorded by
    /// then, or the service be ready. It is due again once the lead has taken twice as long.
    #[cfg(feature = "tokio")]
    pub(crate) fn put_hedge_off(&mut self, now: Time) {
        self.pass_hedge_up();
        let rivals = &mut self.trouble.force().rivals;
        rivals.put_off = rivals.put_off.saturating_add(1);
        self.hedge_due = now + now.since(self.lead_sent);
    }

    /// Lets a hedge that is due pass, and says whether it was the first. The brake must hear of every
    /// late call, or those that cannot be hedged would make lateness look rare.
    fn pass_hedge_up(&mut self) -> bool {
        self.forgo_hedges();
        let is_first = (self.rivals().hedges, self.rivals().put_off) == (0, 0);
        if is_first {
            self.policy.borrow().shared.hedge.brake.lead_is_late();
        }
        is_first
    }

    fn forgo_hedges(&mut self) {
        self.hedge_due = Time::NEVER;
    }

    #[inline]
    fn rivals(&self) -> Rivals {
        self.trouble
            .get()
            .map_or_else(Rivals::default, |it| it.rivals)
    }

    /// Notes that an attempt with none before it in flight was sent.
    #[inline(never)]
    pub(super) fn lead(&mut self, now: Time) {
        self.lead_sent = now;
        self.policy.borrow().shared.hedge.brake.lead_sent();
        self.plan_hedge(now);
    }

    fn plan_hedge(&mut self, now: Time) {
        let hedge = &self.policy.borrow().shared.hedge;
        self.hedge_due = (hedge.delay(self.limits.endpoint)).map_or(Time::NEVER, |it| now + it);
    }

    /// Notes that the attempt `number` has answered, so that any others are to be dropped.
    #[inline(never)]
    pub(super) fn race_won(&mut self, number: u32, now: Time) {
        if number > self.attempts - self.rivals().hedges {
            self.policy.borrow().shared.hedge.brake.hedge_won();
        }
        self.time_lead(now);
    }

    /// Only leads are timed: a hedge is often cancelled before it has shown how slow it is.
    fn time_lead(&mut self, now: Time) {
        let latency = now.since(self.lead_sent);
        (self.policy.borrow().shared.hedge).learn(self.limits.endpoint, latency);
    }

    /// Leaves the answer to the call's other attempts, if it has any, as though one was cancelled.
    #[cfg(feature = "tokio")]
    pub(crate) fn disregard_one(&mut self) -> bool {
        let has_others = self.rivals().others > 0;
        if has_others {
            self.trouble.force().rivals.others -= 1;
            self.forgo_hedges();
        }
        has_others
    }

    /// Whether an attempt that ends so leaves the call to its others.
    #[inline]
    pub(crate) fn races_on(&self, verdict: Verdict) -> bool {
        self.rivals().others > 0 && !verdict.outcome.shows_health()
    }

    /// Notes a failure. If the call goes on with no attempt in flight, it gives the verdict on all.
    pub(super) fn join_failure(
        &mut self,
        number: u32,
        mut verdict: Verdict,
        now: Time,
    ) -> Option<Verdict> {
        if self.lead_sent == Time::NEVER {
            return Some(verdict);
        }
        let races_on = self.races_on(verdict);
        let rivals = &mut self.trouble.force().rivals;
        if races_on {
            rivals.others -= 1;
            rivals.is_banned |= !verdict.repeatable;
            let asked_until = now + verdict.retry_after.unwrap_or_default();
            rivals.asked_until = rivals.asked_until.max(asked_until);
            // Anything else says that more copies would be useless or unwelcome.
            let is_chance = verdict == Verdict::transient() || verdict == Verdict::timed_out();
            if !is_chance {
                self.forgo_hedges();
            }
            return None;
        }
        verdict.repeatable &= !rivals.is_banned;
        if rivals.asked_until > now {
            verdict.retry_after = verdict.retry_after.max(Some(rivals.asked_until.since(now)));
        }
        match verdict.outcome {
            Outcome::Permanent => self.race_won(number, now),
            Outcome::TimedOut => self.time_lead(now),
            // An error that came quickly says nothing of how long answers take.
            _ => {}
        }
        (self.lead_sent, self.hedge_due) = (Time::NEVER, Time::NEVER);
        self.trouble.force().rivals = Rivals::default();
        Some(verdict)
    }
}
