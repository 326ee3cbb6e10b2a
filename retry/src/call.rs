//! The one place that decides on retries. It does no I/O and reads no clock of its own.

use std::borrow::Borrow;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use crate::attempt::Attempt;
use crate::backoff::Waits;
use crate::budget::Permit;
use crate::gate::{Admission, Flight, Inside, PlannedRetry, Request, Ticket};
use crate::policy::{NO_LIMIT, Shared};
use crate::settings::resolved::Resolved;
use crate::time::{Time, nanos};
use crate::verdict::Outcome;
use crate::{Policy, StopReason, Verdict};

/// What sets one call apart from the others through its policy.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallOptions {
    /// Seeds the jitter. Without one it comes from entropy.
    pub seed: Option<u64>,
    /// Tells the gate which of the destination's endpoints the call is for.
    pub endpoint: Option<u64>,
    /// Replaces the policy's `max_attempts`.
    pub max_attempts: Option<u32>,
    /// Replaces the policy's `attempt_timeout`.
    pub attempt_timeout: Option<Duration>,
    /// Replaces the policy's `deadline`.
    pub deadline: Option<Duration>,
}

/// What to do about the next attempt.
#[derive(Debug)]
#[must_use]
pub enum Step<P: Borrow<Policy>> {
    /// Send it, then call [`Call::finish`].
    Send(Attempt<P>),
    /// Ask again when the waker fires. Asking early does no harm.
    Hold {
        /// When to ask again if the waker has not fired.
        until: Time,
    },
    /// The call has failed.
    Stop(StopReason),
}

/// What to do after an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Next {
    /// The call has succeeded.
    Done,
    /// Wait, then call [`Call::next`].
    Retry {
        /// When the wait ends.
        at: Time,
    },
    /// The call has failed.
    Stop(StopReason),
}

/// One call through a policy.
///
/// It holds what its next attempt has been granted so far: a retry from the budget, and a place in
/// the gate's line. Those pass to the [`Attempt`], and each gives back its own when it is dropped.
///
/// Methods take the clock as a function and call it only where the policy needs the time.
#[derive(Debug)]
pub struct Call<P: Borrow<Policy>> {
    policy: P,
    options: CallOptions,
    attempts: u32,
    deadline: Option<Time>,
    waits: Waits,
    /// The tokens that the last retry cost, which a success refunds.
    paid: Option<u64>,
    permit: Permit,
    ticket: Ticket,
}

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// A call whose deadline starts to run at the first [`next`](Self::next).
    #[inline]
    pub fn new(policy: P, options: CallOptions) -> Self {
        Self {
            policy,
            options,
            attempts: 0,
            deadline: None,
            waits: Waits::new(options.seed),
            paid: None,
            permit: Permit::default(),
            ticket: Ticket::default(),
        }
    }

    #[inline]
    pub(crate) fn handle(&self) -> &P {
        &self.policy
    }

    #[inline]
    pub(crate) fn set_options(&mut self, options: CallOptions) {
        self.options = options;
        self.waits = Waits::new(options.seed);
    }

    /// Attempts sent so far.
    #[inline]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Asks to send an attempt. `waker` is called only if the attempt is held.
    #[inline]
    pub fn next<'w>(
        &mut self,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<P> {
        let mut now = at_most_once(clock);
        let shared = &*self.policy.borrow().shared;
        let deadline = *self.deadline.get_or_insert_with(|| {
            after(
                self.options
                    .deadline
                    .map_or_else(|| shared.deadline.load(Relaxed), nanos),
                &mut now,
            )
        });
        let is_late = deadline != Time::NEVER && now() >= deadline;
        if is_late && !self.ticket.is_active() {
            return self.stop(StopReason::Deadline);
        }
        let mut flight = None;
        if shared.gate.is_on() || self.ticket.is_active() {
            if self.attempts == 0 && !self.ticket.is_active() {
                flight = shared.gate.bypass(now());
            }
            if flight.is_none() {
                let request = request(shared, &self.options, deadline, self.attempts);
                match shared.gate.admit(&mut self.ticket, &request, now(), waker) {
                    Admission::Go(watched) if is_late => {
                        shared.gate.cancel(Flight::Watched(watched));
                        return self.stop(StopReason::Deadline);
                    }
                    Admission::Go(watched) => flight = Some(Flight::Watched(watched)),
                    Admission::Hold { until } => return Step::Hold { until },
                    Admission::Refuse(reason) => {
                        if reason == StopReason::BudgetExhausted {
                            shared.budget.count_refusal();
                        }
                        return self.stop(reason);
                    }
                }
            }
        }
        shared
            .budget
            .attempt_started(&mut self.permit, self.attempts == 0, &mut now);
        self.attempts = self.attempts.saturating_add(1);
        let timeout = self
            .options
            .attempt_timeout
            .map_or_else(|| shared.attempt_timeout.load(Relaxed), nanos);
        let cutoff = deadline.min(after(timeout, &mut now));
        Step::Send(Attempt {
            number: self.attempts,
            cutoff,
            lender: (flight.is_some() || self.permit.is_held()).then(|| self.policy.clone()),
            permit: std::mem::take(&mut self.permit),
            flight,
        })
    }

    /// Call this around whatever runs `attempt`, so that a call made inside it cannot wait for it.
    #[inline]
    pub(crate) fn inside(&self, attempt: &Attempt<P>) -> Option<Inside> {
        Inside::attempt(&self.policy.borrow().shared.gate, attempt.flight.as_ref())
    }

    /// Reports how one of this call's attempts ended.
    #[cfg(feature = "unstable")]
    #[inline]
    pub fn finish(
        &mut self,
        mut attempt: Attempt<P>,
        verdict: Verdict,
        clock: &mut impl FnMut() -> Time,
    ) -> Next {
        self.settle(&mut attempt, verdict, clock)
    }

    /// Finishes an attempt where it lies, and leaves it holding nothing. Moving one out of a pinned
    /// future would cost more than the rest of a successful call.
    #[inline]
    pub(crate) fn settle(
        &mut self,
        attempt: &mut Attempt<P>,
        verdict: Verdict,
        clock: &mut impl FnMut() -> Time,
    ) -> Next {
        let mut now = at_most_once(clock);
        let shared = &*self.policy.borrow().shared;
        if attempt.lender.is_some() {
            shared.budget.release(&mut attempt.permit);
            if let Some(flight) = attempt.flight.take() {
                let deadline = self.deadline.unwrap_or(Time::NEVER);
                let ending = || {
                    (
                        request(shared, &self.options, deadline, self.attempts),
                        now(),
                    )
                };
                (shared.gate).attempt_ended(flight, &mut self.ticket, verdict, ending);
            }
            attempt.lender = None;
        }
        match verdict.outcome {
            Outcome::Success => {
                shared.budget.succeeded(self.paid);
                Next::Done
            }
            Outcome::Permanent => Next::Stop(StopReason::NotRetryable),
            _ => self
                .plan_retry(verdict, now())
                .map_or_else(Next::Stop, |at| Next::Retry { at }),
        }
    }

    /// The budget and the gate's reserve are asked last, so that they pay for no retry that a limit
    /// would stop.
    #[inline(never)]
    fn plan_retry(&mut self, verdict: Verdict, now: Time) -> Result<Time, StopReason> {
        let mut settings = self.policy.borrow().resolved();
        settings.max_attempts = self.options.max_attempts.unwrap_or(settings.max_attempts);
        let open = self.policy.borrow().shared.budget.failed(&settings.budget);
        let time_left = self.deadline.unwrap_or(Time::NEVER).since(now);
        if time_left.is_zero() {
            return Err(StopReason::Deadline);
        }
        if !verdict.repeatable {
            return Err(StopReason::NotRepeatable);
        }
        if self.attempts >= settings.attempt_limit() {
            return Err(StopReason::AttemptsExhausted);
        }
        let wait = self.choose_wait(&settings, verdict.retry_after, time_left)?;
        let budget = &self.policy.borrow().shared.budget;
        // A call has one retry pending at most, however many of its attempts have failed.
        budget.release(&mut self.permit);
        if !budget.try_retry(
            &settings.budget,
            &mut self.permit,
            &mut self.paid,
            verdict.outcome,
            open,
            || now,
        ) {
            return Err(StopReason::BudgetExhausted);
        }
        let gate = &self.policy.borrow().shared.gate;
        if !gate.grants_retry(&mut self.ticket, now) {
            budget.count_refusal();
            return Err(StopReason::BudgetExhausted);
        }
        Ok(now + wait)
    }

    fn choose_wait(
        &mut self,
        settings: &Resolved,
        asked: Option<Duration>,
        time_left: Duration,
    ) -> Result<Duration, StopReason> {
        let mut wait = self.waits.before(self.attempts, &settings.schedule());
        let shared = &*self.policy.borrow().shared;
        if shared.gate.is_on() {
            let request = request(shared, &self.options, Time::NEVER, self.attempts);
            wait = shared.gate.retry_wait(
                &self.ticket,
                &PlannedRetry {
                    wait,
                    top: Duration::from_nanos(settings.schedule().top(self.attempts)),
                    cap: settings.cap,
                    attempts_left: settings.max_attempts - self.attempts,
                    time_left,
                    allowance: request.allowance,
                    draw: self.waits.peek_fraction(),
                },
            );
        }
        if let Some(asked) = asked {
            if asked > settings.max_retry_after || asked >= time_left {
                return Err(StopReason::RetryAfterTooLong);
            }
            wait = wait.max(self.waits.spread_above(asked, (time_left - asked) / 2));
        }
        if wait >= time_left {
            return Err(StopReason::Deadline);
        }
        Ok(wait)
    }

    fn stop(&mut self, reason: StopReason) -> Step<P> {
        self.release();
        Step::Stop(reason)
    }
}

impl<P: Borrow<Policy>> Call<P> {
    #[inline]
    fn holds(&self) -> bool {
        self.permit.is_held() || self.ticket.is_active()
    }

    #[cold]
    fn release(&mut self) {
        let shared = &*self.policy.borrow().shared;
        shared.budget.release(&mut self.permit);
        if self.ticket.is_active() {
            shared.gate.abandon(&mut self.ticket);
        }
    }
}

impl<P: Borrow<Policy>> Drop for Call<P> {
    #[inline]
    fn drop(&mut self) {
        if self.holds() {
            self.release();
        }
    }
}

/// What the gate is told of a call.
fn request(shared: &Shared, options: &CallOptions, deadline: Time, attempts: u32) -> Request {
    let seconds = |limit| match limit {
        NO_LIMIT => f64::INFINITY,
        _ => limit as f64 * 1e-9,
    };
    let (usual_timeout, usual_patience) = (
        shared.attempt_timeout.load(Relaxed),
        shared.deadline.load(Relaxed),
    );
    let timeout = options.attempt_timeout.map_or(usual_timeout, nanos);
    let patience = options.deadline.map_or(usual_patience, nanos);
    Request {
        endpoint: options.endpoint.unwrap_or_default(),
        deadline,
        attempts,
        patience: seconds(patience),
        allowance: seconds(timeout.min(patience)),
        usual_allowance: seconds(usual_timeout.min(usual_patience)),
    }
}

/// When a limit that starts now runs out. One that is switched off does not read the clock.
#[inline]
fn after(limit: u64, now: &mut impl FnMut() -> Time) -> Time {
    match limit {
        NO_LIMIT => Time::NEVER,
        _ => now().plus_nanos(limit),
    }
}

/// One read of a real clock costs more than the rest of a successful call.
#[inline]
fn at_most_once(clock: &mut impl FnMut() -> Time) -> impl FnMut() -> Time {
    let mut read = None;
    move || *read.get_or_insert_with(&mut *clock)
}
