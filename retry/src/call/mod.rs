//! The one place that decides on retries. It does no I/O and reads no clock of its own.

mod behalf;
#[cfg(feature = "tonic-014")]
mod detached;
mod hedging;
mod options;
mod retry;
mod trouble;

use std::borrow::Borrow;
use std::task::Waker;

pub use self::options::CallOptions;
use self::options::Limits;
use self::trouble::LazyTrouble;
use crate::attempt::Attempt;
use crate::budget::Payment;
use crate::gate::{Admission, Flight, Inside, Route, Ticket};
use crate::policy::NO_LIMIT;
use crate::seldom::Seldom;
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
    /// When the attempt that hedges would follow was sent, if the policy hedges.
    lead_sent: Time,
    hedge_due: Time,
    trouble: LazyTrouble,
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
            lead_sent: Time::NEVER,
            hedge_due: Time::NEVER,
            trouble: LazyTrouble {
                made: Seldom::NONE,
                seed: options.seed,
                route: Route::default(),
            },
        }
    }

    #[inline]
    pub(crate) fn set_options(&mut self, options: CallOptions) {
        self.limits = Limits::new(&options);
        self.trouble.seed = options.seed;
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
        let shared = &*self.policy.borrow().shared;
        let deadline =
            *(self.deadline).get_or_insert_with(|| after(self.limits.deadline(shared), &mut now));
        let held = if self.trouble.get().is_some() || shared.budget.owed.is_any() {
            self.ask_again(blank, deadline, now(), waker)
        } else if deadline != Time::NEVER && now() >= deadline {
            Some(Step::Stop(StopReason::Deadline))
        } else if shared.gate.is_on() {
            self.bypass_or_ask_gate(blank, deadline, now(), waker)
        } else {
            None
        };
        if let Some(step) = held {
            return step;
        }
        self.launch(blank, deadline, &mut now);
        if self.policy.borrow().shared.hedge.is_on() {
            self.lead(now());
        }
        Step::Send(())
    }

    /// For a call that has met trouble: gives `blank` what it was granted, or else says what to do.
    #[inline(never)]
    fn ask_again<'w>(
        &mut self,
        blank: &mut Attempt<P>,
        deadline: Time,
        now: Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Option<Step<()>> {
        let wait = match self.has_waited() {
            true => self.resume(now),
            false => self.take_wait_over(deadline, now),
        };
        let step = wait.or_else(|| match self.is_in_line() {
            false if now >= deadline => Some(self.stop(StopReason::Deadline)),
            false if !self.policy.borrow().shared.gate.is_on() => None,
            false if !self.has_waited() => self.bypass_or_ask_gate(blank, deadline, now, waker),
            _ => self.ask_gate(blank, deadline, now, waker),
        });
        let step = step.map(|step| self.afford(step, now));
        if let Some(Step::Stop(reason)) = step {
            self.report_end(Some(reason), Some(now));
        }
        if let Some(trouble) = self.trouble.made.as_mut().filter(|_| step.is_none()) {
            trouble.held_until = Time::ZERO;
            (trouble.is_unsent, blank.permit) = (false, std::mem::take(&mut trouble.permit));
        }
        step
    }

    /// Only a first attempt that has not waited may go round the gate.
    #[inline(always)]
    fn bypass_or_ask_gate<'w>(
        &mut self,
        blank: &mut Attempt<P>,
        deadline: Time,
        now: Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Option<Step<()>> {
        blank.flight = self.policy.borrow().shared.gate.bypass(now);
        match blank.flight {
            Some(_) => None,
            None => self.ask_gate(blank, deadline, now, waker),
        }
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
        let mut first = Ticket::default();
        let ticket = (self.trouble.made.as_mut()).map_or(&mut first, |it| &mut it.ticket);
        let admission = shared.gate.admit(ticket, &request, now, waker);
        self.trouble.route = ticket.route();
        if first.is_active() {
            self.trouble.force().ticket = first;
        }
        match admission {
            Admission::Go(watched) if now >= deadline => {
                shared.gate.cancel(Flight::Watched(watched));
                Some(self.stop(StopReason::Deadline))
            }
            Admission::Go(watched) => {
                blank.flight = Some(Flight::Watched(watched));
                None
            }
            Admission::Hold { until } => Some(Step::Hold { until }),
            Admission::Refuse(StopReason::BudgetExhausted) => Some(self.refused_at_gate(now)),
            Admission::Refuse(reason) => Some(self.stop(reason)),
        }
    }

    /// Whether a [`Step::Hold`] is not just the last one again. A stay in the gate's line is one
    /// hold, however often its end moves.
    pub(crate) fn begins_hold(&mut self, until: Time) -> bool {
        let until = if self.is_in_line() {
            Time::NEVER
        } else {
            until
        };
        std::mem::replace(&mut self.trouble.force().held_until, until) != until
    }

    /// Fills in an attempt that budget and gate have granted.
    #[inline(always)]
    fn launch(&mut self, attempt: &mut Attempt<P>, deadline: Time, now: &mut impl FnMut() -> Time) {
        let shared = &*self.policy.borrow().shared;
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
                // Only the call's last word is kept, and only if a retry may follow.
                let is_kept = match verdict.is_success() {
                    true => self.trouble.get().is_some(),
                    false => !self.races_on(verdict),
                };
                let ticket = is_kept.then(|| &mut self.trouble.force().ticket);
                (shared.gate).attempt_ended(flight, ticket, verdict, ending);
            }
            attempt.lender = None;
        }
        if verdict.outcome != Outcome::Success {
            return self.failed(attempt.number, verdict, now());
        }
        match self.trouble.get() {
            None => shared.budget.succeeded(Payment::Nothing),
            Some(trouble) => {
                shared.budget.succeeded(trouble.paid);
                if trouble.serving.is_some() {
                    self.report_end(None, Some(now()));
                }
            }
        }
        if self.lead_sent != Time::NEVER {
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

    /// Whether the call has yet to ask for its first attempt.
    #[inline]
    pub(crate) fn is_new(&self) -> bool {
        self.deadline.is_none()
    }

    /// Attempts sent so far.
    #[inline]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Gives back all that was granted to an attempt that will not be sent.
    #[cold]
    pub(crate) fn release(&mut self) {
        if let Some(trouble) = &mut *self.trouble.made {
            trouble.release(&self.policy.borrow().shared);
        }
    }
}

impl<P: Borrow<Policy>> Drop for Call<P> {
    #[inline]
    fn drop(&mut self) {
        if self.trouble.get().is_some() {
            self.release();
            self.report_end(None, None);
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
