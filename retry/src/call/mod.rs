//! The one place that decides on retries. It does no I/O and reads no clock of its own.

#[cfg(feature = "tonic-014")]
mod detached;
mod hedging;
mod retry;

use std::borrow::Borrow;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use self::hedging::Hedging;
use self::retry::Deferral;
use crate::attempt::Attempt;
use crate::backoff::Waits;
use crate::budget::{Payment, Permit};
use crate::gate::{Admission, Flight, Inside, Request, Ticket};
use crate::policy::{NO_LIMIT, Shared};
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
    /// The call has succeeded. Drop its other attempts.
    Done,
    /// Another of its attempts is still in flight.
    Pending,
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
    /// What the last retry cost, which a success refunds.
    paid: Payment,
    /// Whether that retry has yet to be sent, so that the call's end refunds it.
    is_unsent: bool,
    permit: Permit,
    ticket: Ticket,
    hedging: Hedging,
    deferral: Option<Box<Deferral>>,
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
            paid: Payment::Nothing,
            is_unsent: false,
            permit: Permit::default(),
            ticket: Ticket::default(),
            hedging: Hedging::NONE,
            deferral: None,
        }
    }

    #[inline]
    pub(crate) fn set_options(&mut self, options: CallOptions) {
        self.options = options;
        self.waits = Waits::new(options.seed);
    }

    /// Asks to send an attempt. `waker` is called only if the attempt is held.
    #[inline]
    pub fn next<'w>(
        &mut self,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<P> {
        let mut now = at_most_once(clock);
        if self.deferral.is_some()
            && let Some(step) = self.resume(now())
        {
            return step;
        }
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
        self.is_unsent = false;
        let hedges = shared.hedge.is_on();
        let attempt = self.launch(flight, deadline, &mut now);
        if hedges {
            self.lead(now());
        }
        Step::Send(attempt)
    }

    /// An attempt that budget and gate have granted.
    #[inline]
    fn launch(
        &mut self,
        flight: Option<Flight>,
        deadline: Time,
        now: &mut impl FnMut() -> Time,
    ) -> Attempt<P> {
        let shared = &*self.policy.borrow().shared;
        shared
            .budget
            .attempt_started(&mut self.permit, self.attempts == 0, now);
        self.attempts = self.attempts.saturating_add(1);
        let timeout = self
            .options
            .attempt_timeout
            .map_or_else(|| shared.attempt_timeout.load(Relaxed), nanos);
        let cutoff = deadline.min(after(timeout, now));
        Attempt {
            number: self.attempts,
            cutoff,
            lender: (flight.is_some() || self.permit.is_held()).then(|| self.policy.clone()),
            permit: std::mem::take(&mut self.permit),
            flight,
        }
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
                // A failure that another attempt may yet make good is not the call's last word.
                let ticket = match self.hedging.others > 0 && !verdict.is_success() {
                    true => &mut Ticket::default(),
                    false => &mut self.ticket,
                };
                (shared.gate).attempt_ended(flight, ticket, verdict, ending);
            }
            attempt.lender = None;
        }
        if verdict.outcome != Outcome::Success {
            return self.failed(verdict, now());
        }
        shared.budget.succeeded(self.paid);
        if self.hedging.is_on() {
            self.time_lead(now());
        }
        Next::Done
    }

    fn stop(&mut self, reason: StopReason) -> Step<P> {
        self.release();
        Step::Stop(reason)
    }
}

impl<P: Borrow<Policy>> Call<P> {
    #[inline]
    pub(crate) fn handle(&self) -> &P {
        &self.policy
    }

    /// Attempts sent so far.
    #[inline]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    #[inline]
    fn holds(&self) -> bool {
        self.is_unsent || self.ticket.is_active() || self.deferral.is_some()
    }

    /// Gives back all that was granted to an attempt that will not be sent.
    #[cold]
    pub(crate) fn release(&mut self) {
        self.refund();
        let shared = &*self.policy.borrow().shared;
        if self.deferral.take().is_some_and(|it| it.has_place) {
            shared.budget.end_deferral();
        }
        if self.ticket.is_active() {
            shared.gate.abandon(&mut self.ticket);
        }
    }

    fn refund(&mut self) {
        let shared = &*self.policy.borrow().shared;
        if std::mem::take(&mut self.is_unsent) {
            shared.budget.release(&mut self.permit);
            shared.budget.refund(std::mem::take(&mut self.paid));
            shared.gate.refund(&mut self.ticket);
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
