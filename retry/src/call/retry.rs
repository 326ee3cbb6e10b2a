//! What follows a failure: whether the call is retried, and when.
//!
//! A throttled call whose retry the budget refuses does not fail at once, or a caller that calls
//! again would send more under an empty budget than under a full one. It is *deferred*: it waits as
//! it would have, sits that round out, and asks again. So it takes no longer than its retries would
//! have, and a batch drains at the pace at which the server's successes refill the budget.
//!
//! So is a call whose retry the adaptive gate's reserve puts off. A burst of failures empties that
//! before the first retries have been answered, and those that succeed then pay for the rest.

use std::borrow::Borrow;
use std::time::Duration;

use super::trouble::Trouble;
use super::{Call, Next, Step};
use crate::budget::Purchase;
use crate::gate::{Grant, PlannedRetry};
use crate::settings::resolved::Resolved;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Policy, StopReason, Verdict};

#[derive(Clone, Copy, Debug)]
pub(super) struct Deferral {
    /// When the present wait ends.
    until: Time,
    /// No round is sat out that would end after this.
    limit: Time,
    /// Whether it still waits for the budget, and so has one of the budget's places.
    pub(super) has_place: bool,
}

impl Deferral {
    /// A wait that is not for the budget.
    fn plain(until: Time) -> Self {
        Self {
            until,
            limit: until,
            has_place: false,
        }
    }
}

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// Whether the wait that was just begun is for the budget, so that no retry may follow it.
    pub fn is_deferred(&self) -> bool {
        self.deferral().is_some_and(|it| it.has_place)
    }

    /// Whether a [`Step::Hold`] is a wait in the gate's line.
    pub fn is_in_line(&self) -> bool {
        self.trouble.get().is_some_and(|it| it.ticket.is_active())
    }

    pub(super) fn has_waited(&self) -> bool {
        self.attempts > 0 || self.is_in_line() || self.deferral().is_some()
    }

    fn deferral(&self) -> Option<Deferral> {
        self.trouble.get()?.deferral
    }

    /// The policy's settings, with this call's attempt limit.
    pub(super) fn settings(&self) -> Resolved {
        let mut settings = self.policy.borrow().resolved();
        settings.max_attempts = self.limits.max_attempts().unwrap_or(settings.max_attempts);
        settings
    }

    /// What counts toward the attempt limit.
    pub(super) fn rounds(&self) -> u32 {
        (self.attempts).saturating_add(self.trouble.get().map_or(0, |it| it.sat_out))
    }

    #[inline(never)]
    pub(super) fn failed(&mut self, number: u32, verdict: Verdict, now: Time) -> Next {
        let settings = self.settings();
        let budget = &self.policy.borrow().shared.budget;
        let is_permanent = verdict.outcome == Outcome::Permanent;
        let is_open = !is_permanent && budget.failed(&settings.budget);
        let next = match self.join_failure(number, verdict, now) {
            None => Next::Pending,
            Some(_) if is_permanent => Next::Stop(StopReason::NotRetryable),
            Some(verdict) => {
                self.trouble.force().failure = verdict;
                (self.plan_retry(&settings, is_open, now))
                    .map_or_else(Next::Stop, |at| Next::Retry { at })
            }
        };
        if let Next::Stop(mut reason) = next {
            // That it may have been acted on matters more above than what stopped it here.
            if !is_permanent && !verdict.repeatable {
                reason = StopReason::NotRepeatable;
            }
            self.report_end(Some(reason), Some(now));
        }
        next
    }

    /// The step of a call that was deferred, unless its retry may now be sent.
    pub(super) fn resume(&mut self, now: Time) -> Option<Step<()>> {
        let deferral = self.deferral()?;
        let until = deferral.until;
        if now < until {
            return Some(Step::Hold { until });
        }
        if !deferral.has_place {
            return None;
        }
        let settings = self.settings();
        let budget = &self.policy.borrow().shared.budget;
        let (is_open, is_ample) = (
            budget.is_open(&settings.budget),
            budget.is_ample(&settings.budget, now),
        );
        // Scarce tokens were just earned by successes that used the server's quota up, so a retry
        // that they pay for waits one more round, if the call has one.
        if self.pay(&settings, is_open && is_ample, now) != Grant::Given {
            if let Ok(hold) = self.sit_out(is_open, now) {
                return Some(hold);
            }
            if self.pay(&settings, is_open, now) != Grant::Given {
                return Some(self.stop(StopReason::BudgetExhausted));
            }
            self.trouble.force().sat_out -= 1;
        }
        self.trouble
            .force()
            .leave_place(&self.policy.borrow().shared);
        None
    }

    /// The step of a retry that was left to pay at the gate, and found the reserve empty.
    pub(super) fn refused_at_gate(&mut self, now: Time) -> Step<()> {
        let budget = &self.policy.borrow().shared.budget;
        let is_open = budget.is_open(&self.settings().budget);
        self.sit_out(is_open, now).unwrap_or_else(|reason| {
            // Planning counts a refusal, unless a limit stops it first.
            if reason != StopReason::BudgetExhausted {
                self.policy.borrow().shared.budget.count_refusal();
            }
            self.stop(StopReason::BudgetExhausted)
        })
    }

    /// Skips the retry that is due, and waits for the next round if there is one.
    fn sit_out(&mut self, is_open: bool, now: Time) -> Result<Step<()>, StopReason> {
        self.trouble.force().sat_out += 1;
        let until = self.plan_retry(&self.settings(), is_open, now)?;
        // A retry that was paid for after all must still wait, however early it is asked again.
        self.trouble
            .force()
            .deferral
            .get_or_insert(Deferral::plain(until))
            .until = until;
        Ok(Step::Hold { until })
    }

    /// For a deferred call that has to end at once: if the server asked for less, the next call to
    /// begin takes its wait.
    pub(crate) fn pass_wait_on(&self) {
        let throttled = (self.trouble.get()).filter(|it| it.failure.outcome.asks_for_less());
        if let Some(deferral) = throttled.and_then(|it| it.deferral) {
            self.policy.borrow().shared.budget.owed.add(deferral.until);
        }
    }

    /// Takes a wait that an earlier call has passed on, for at most half of the time left.
    #[cold]
    pub(super) fn take_wait_over(&mut self, deadline: Time, now: Time) -> Option<Step<()>> {
        let until = self.policy.borrow().shared.budget.owed.take(now)?;
        let until = until.min(now + deadline.since(now) / 2);
        self.trouble.force().deferral = Some(Deferral::plain(until));
        Some(Step::Hold { until })
    }

    /// The budget and the gate's reserve are asked last, so that they pay for no retry that a limit
    /// would stop.
    fn plan_retry(
        &mut self,
        settings: &Resolved,
        is_open: bool,
        now: Time,
    ) -> Result<Time, StopReason> {
        let verdict = self.trouble.force().failure;
        let time_left = self.deadline.unwrap_or(Time::NEVER).since(now);
        if time_left.is_zero() {
            return Err(StopReason::Deadline);
        }
        if !verdict.repeatable {
            return Err(StopReason::NotRepeatable);
        }
        if self.rounds() >= settings.attempt_limit() {
            return Err(StopReason::AttemptsExhausted);
        }
        if !self.can_afford_retry(verdict.outcome, now) {
            return Err(StopReason::Shed);
        }
        let until = now + self.choose_wait(settings, verdict, time_left)?;
        let grant = self.pay(settings, is_open, now);
        let is_paid = grant == Grant::Given;
        // A call that may be keeping a worker leaves a wait for the reserve to the caller above.
        let may_wait = verdict.outcome.asks_for_less()
            || (grant == Grant::Later && self.enforced_serving().is_none());
        let (shared, trouble) = (&*self.policy.borrow().shared, self.trouble.force());
        match trouble.deferral.as_mut().filter(|it| it.has_place) {
            None if is_paid => {}
            None => {
                shared.budget.count_refusal();
                if !may_wait || until <= now || !shared.budget.try_defer() {
                    return Err(StopReason::BudgetExhausted);
                }
                trouble.deferral = Some(Deferral {
                    until,
                    limit: now + settings.max_retry_after,
                    has_place: true,
                });
            }
            Some(deferral) if is_paid => {
                deferral.until = until;
                trouble.leave_place(shared);
            }
            Some(deferral) if may_wait && now < until && until <= deferral.limit => {
                deferral.until = until
            }
            Some(_) => return Err(StopReason::BudgetExhausted),
        }
        Ok(until)
    }

    fn pay(&mut self, settings: &Resolved, is_open: bool, now: Time) -> Grant {
        if !is_open {
            return Grant::Refused;
        }
        let (shared, trouble) = (&*self.policy.borrow().shared, self.trouble.force());
        // A call has one retry pending at most, however many of its attempts have failed.
        trouble.refund(shared);
        let retry = Purchase::Retry(trouble.failure.outcome);
        let Some(paid) = (shared.budget).buy(&settings.budget, retry, &mut trouble.permit, || now)
        else {
            return Grant::Refused;
        };
        (trouble.paid, trouble.is_unsent) = (paid, true);
        let grant = shared.gate.grants_retry(&mut trouble.ticket, now);
        if grant != Grant::Given {
            trouble.refund(shared);
        }
        grant
    }

    fn choose_wait(
        &mut self,
        settings: &Resolved,
        verdict: Verdict,
        time_left: Duration,
    ) -> Result<Duration, StopReason> {
        let (shared, round) = (&*self.policy.borrow().shared, self.rounds());
        let is_for_request = self
            .serving()
            .is_some_and(|it| it.deadline() != Time::NEVER);
        let Trouble { waits, ticket, .. } = self.trouble.force();
        waits.seed_with(|| shared.identity.next_seed());
        let mut wait = waits.before(round, &settings.schedule());
        if shared.gate.is_on() {
            let request = self.limits.request(shared, Time::NEVER, self.attempts);
            wait = shared.gate.retry_wait(
                ticket,
                &PlannedRetry {
                    wait,
                    top: Duration::from_nanos(settings.schedule().top(round)),
                    cap: settings.cap,
                    attempts_left: settings.max_attempts - round,
                    time_left,
                    allowance: request.allowance,
                    draw: waits.peek_fraction(),
                },
            );
        }
        match verdict.retry_after {
            None => {}
            // A call made for a request leaves a wait that it has no time for to the caller above.
            Some(advised) if verdict.outcome == Outcome::Overloaded && !is_for_request => {
                let attempt = Duration::from_nanos(self.limits.attempt_timeout(shared));
                let latest = time_left - (attempt / 2).min(time_left / 4);
                let advised = advised.min(latest).min(settings.max_retry_after);
                wait = wait.max(waits.spread_below(advised));
            }
            Some(asked) if asked > settings.max_retry_after || asked >= time_left => {
                return Err(StopReason::RetryAfterTooLong);
            }
            Some(asked) => wait = wait.max(waits.spread_above(asked, (time_left - asked) / 2)),
        }
        if wait >= time_left {
            return Err(StopReason::Deadline);
        }
        Ok(wait)
    }
}
