//! The one place that decides on retries. It does no I/O and reads no clock of its own.

#[cfg(feature = "tonic-014")]
mod detached;
mod hedging;
mod options;
mod retry;

use std::borrow::Borrow;
use std::task::Waker;

use self::hedging::Hedging;
pub use self::options::CallOptions;
use self::options::Limits;
use self::retry::Deferral;
use crate::attempt::Attempt;
use crate::backoff::Waits;
use crate::budget::{Payment, Permit};
use crate::gate::{Admission, Flight, Inside, Ticket};
use crate::policy::NO_LIMIT;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Policy, StopReason, Verdict};

/// What to do about the next attempt.
#[derive(Debug)]
#[must_use]
pub enum Step<A> {
    /// Send it, then call [`Call::finish`].
    Send(A),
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
    /// The call has failed. Drop its other attempts.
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
    limits: Limits,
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
            limits: Limits::new(&options),
            attempts: 0,
            deadline: None,
            waits: Waits::new(options.seed),
            paid: Payment::Nothing,
            is_unsent: false,
            permit: Permit::default(),
            ticket: Ticket::default(),
            hedging: Hedging::default(),
            deferral: None,
        }
    }

    #[inline]
    pub(crate) fn set_options(&mut self, options: CallOptions) {
        self.limits = Limits::new(&options);
        self.waits = Waits::new(options.seed);
    }

    /// Asks to send an attempt. `waker` is called only if the attempt is held.
    #[cfg(feature = "unstable")]
    #[inline]
    pub fn next<'w>(
        &mut self,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<Attempt<P>> {
        let mut attempt = Attempt::blank();
        match self.start(&mut attempt, clock, waker) {
            Step::Send(()) => Step::Send(attempt),
            Step::Hold { until } => Step::Hold { until },
            Step::Stop(reason) => Step::Stop(reason),
        }
    }

    /// Asks for an attempt to be made where `blank` lies. Moving one into a pinned future would
    /// cost more than the rest of a successful call.
    #[inline(always)]
    pub(crate) fn start<'w>(
        &mut self,
        blank: &mut Attempt<P>,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<()> {
        let mut now = at_most_once(clock);
        if self.deferral.is_some()
            && let Some(step) = self.resume(now())
        {
            return step;
        }
        let shared = &*self.policy.borrow().shared;
        let deadline =
            *(self.deadline).get_or_insert_with(|| after(self.limits.deadline(shared), &mut now));
        let is_late = deadline != Time::NEVER && now() >= deadline;
        if is_late && !self.ticket.is_active() {
            return self.stop(StopReason::Deadline);
        }
        if shared.budget.owed.is_any()
            && self.attempts == 0
            && !self.holds()
            && let Some(step) = self.take_wait_over(deadline, now())
        {
            return step;
        }
        let shared = &*self.policy.borrow().shared;
        if shared.gate.is_on() || self.ticket.is_active() {
            if self.attempts == 0 && !self.ticket.is_active() {
                blank.flight = shared.gate.bypass(now());
            }
            if blank.flight.is_none()
                && let Some(step) = self.ask_gate(blank, deadline, now(), waker)
            {
                return step;
            }
        }
        self.is_unsent = false;
        self.launch(blank, deadline, &mut now);
        if self.policy.borrow().shared.hedge.is_on() {
            self.lead(now());
        }
        Step::Send(())
    }

    /// Gives `blank` its flight, or else says what to do instead.
    #[inline(never)]
    fn ask_gate<'w>(
        &mut self,
        blank: &mut Attempt<P>,
        deadline: Time,
        now: Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Option<Step<()>> {
        let shared = &*self.policy.borrow().shared;
        let request = self.limits.request(shared, deadline, self.attempts);
        match shared.gate.admit(&mut self.ticket, &request, now, waker) {
            Admission::Go(watched) if now >= deadline => {
                shared.gate.cancel(Flight::Watched(watched));
                Some(self.stop(StopReason::Deadline))
            }
            Admission::Go(watched) => {
                blank.flight = Some(Flight::Watched(watched));
                None
            }
            Admission::Hold { until } => Some(Step::Hold { until }),
            Admission::Refuse(reason) => {
                if reason == StopReason::BudgetExhausted {
                    shared.budget.count_refusal();
                }
                Some(self.stop(reason))
            }
        }
    }

    /// Fills in an attempt that budget and gate have granted.
    #[inline(always)]
    fn launch(&mut self, attempt: &mut Attempt<P>, deadline: Time, now: &mut impl FnMut() -> Time) {
        let shared = &*self.policy.borrow().shared;
        attempt.permit = std::mem::take(&mut self.permit);
        (shared.budget).attempt_started(&mut attempt.permit, self.attempts == 0, now);
        self.attempts = self.attempts.saturating_add(1);
        attempt.number = self.attempts;
        attempt.cutoff = deadline.min(after(self.limits.attempt_timeout(shared), now));
        if attempt.flight.is_some() || attempt.permit.is_held() {
            attempt.lender = Some(self.policy.clone());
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

    /// Finishes an attempt where it lies, and leaves it blank.
    #[inline(always)]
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
                let ending = || (self.limits.request(shared, deadline, self.attempts), now());
                // A failure that another attempt may yet make good is not the call's last word.
                let ticket = match self.races_on(verdict) {
                    true => &mut Ticket::default(),
                    false => &mut self.ticket,
                };
                (shared.gate).attempt_ended(flight, ticket, verdict, ending);
            }
            attempt.lender = None;
        }
        if verdict.outcome != Outcome::Success {
            return self.failed(attempt.number, verdict, now());
        }
        shared.budget.succeeded(self.paid);
        if self.hedging.is_on {
            self.race_won(attempt.number, now());
        }
        Next::Done
    }

    fn stop(&mut self, reason: StopReason) -> Step<()> {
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
