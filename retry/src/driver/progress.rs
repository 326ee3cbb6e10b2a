//! What every driver adds to the core: the last error, and what the caller gets in the end.

use std::borrow::Borrow;
use std::task::Waker;

use super::observed::{Observed, Running};
use crate::call::{Call, CallOptions, Next, Step};
use crate::observe::Status;
use crate::serving::ambient;
use crate::time::Time;
use crate::{Error, EventKind, Overrides, Policy, StopReason, Verdict};

/// An attempt that did not end in a successful value.
pub(crate) struct Failure<T, E> {
    /// `None` if it was cut off.
    pub(crate) result: Option<Result<T, E>>,
    pub(crate) verdict: Verdict,
    pub(crate) status: Status,
}

impl<T, E> Failure<T, E> {
    pub(crate) fn take_value(&mut self) -> Option<T> {
        self.result.take_if(|result| result.is_ok())?.ok()
    }
}

/// What follows a [`Failure`].
pub(crate) enum Sequel<T, E> {
    End(Result<T, Error<E>>),
    RetryAt(Time),
    OthersInFlight,
}

pub(crate) struct Progress<P: Borrow<Policy>, E> {
    pub(crate) call: Observed<P>,
    last: Option<E>,
    pub(crate) stop: Option<StopReason>,
    timed_out: bool,
    repeatable: bool,
    /// Whether the operation may run twice at once, as far as its caller has said.
    pub(super) can_hedge: bool,
}

impl<P: Borrow<Policy> + Clone, E> Progress<P, E> {
    #[inline]
    pub(crate) fn new(policy: P, options: CallOptions) -> Self {
        Self {
            call: Observed::new(Call::new(policy, options)),
            last: None,
            stop: None,
            timed_out: false,
            repeatable: true,
            can_hedge: true,
        }
    }

    /// Applies `overrides` to a call whose driver cannot tell if a failed attempt has run.
    #[inline]
    pub(crate) fn apply(&mut self, overrides: &Overrides) {
        let options = overrides.shorten(overrides.options, self.call.handle().borrow());
        self.call.set_options(options);
        self.repeatable = overrides.idempotent.unwrap_or(true);
        self.can_hedge &= self.repeatable;
    }

    /// [`Call::start`], observed.
    #[inline(always)]
    pub(crate) fn start<'w>(
        &mut self,
        blank: &mut Running<P>,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<()> {
        if self.call.is_new() {
            if let Some(serving) = ambient::current() {
                self.call.on_behalf_of(serving, clock());
            }
            self.call.started(clock);
        }
        let step = self.call.start(&mut blank.attempt, clock, waker);
        match step {
            Step::Send(()) => self.call.sending(blank, clock),
            Step::Hold { until } => self.hold(until, clock),
            Step::Stop(reason) => self.stopped(reason, clock()),
        }
        step
    }

    #[cold]
    fn hold(&mut self, until: Time, clock: &mut impl FnMut() -> Time) {
        match self.call.begins_hold(until) {
            false => {}
            true if self.call.is_in_line() => self.call.report(EventKind::Held),
            true => self.waits(until, clock()),
        }
    }

    /// Ends the call with a success.
    #[inline(always)]
    pub(crate) fn succeed(
        &mut self,
        running: &mut Running<P>,
        status: Status,
        clock: &mut impl FnMut() -> Time,
    ) {
        let _done = (self.call).settle(&mut running.attempt, Verdict::success(), clock);
        self.call.succeeded(running, status, clock);
    }

    /// A value that is retried is dropped here: after the decision, so that it can be returned
    /// instead, and before the wait.
    ///
    /// `prepare` runs once the call is to wait, and may find that it cannot after all. It is told
    /// whether the call is deferred. Such a call may end with this value, so it waits only if
    /// `prepare` takes that.
    #[cold]
    pub(crate) fn fail<T>(
        &mut self,
        running: &mut Running<P>,
        mut failure: Failure<T, E>,
        now: Time,
        prepare: impl FnOnce(&mut Failure<T, E>, bool) -> Result<(), StopReason>,
    ) -> Sequel<T, E> {
        let (mut verdict, status) = (failure.verdict, failure.status);
        verdict.repeatable &= self.repeatable;
        self.timed_out = verdict.is_timeout();
        let next = self.call.settle(&mut running.attempt, verdict, &mut || now);
        self.call.failed(running, verdict, status, now);
        let is_deferred = self.call.is_deferred();
        let retry = match next {
            Next::Pending => Ok(None),
            Next::Retry { at } => prepare(&mut failure, is_deferred).map(|()| Some(at)),
            Next::Stop(reason) => Err(reason),
            // An error that the classifier calls a success is still the caller's error.
            Next::Done => Err(StopReason::NotRetryable),
        };
        let value = failure
            .result
            .and_then(|result| result.map_err(|error| self.last = Some(error)).ok());
        let reason = match retry {
            Ok(None) => return Sequel::OthersInFlight,
            Ok(Some(_)) if is_deferred && value.is_some() => {
                self.call.pass_wait_on();
                StopReason::BudgetExhausted
            }
            Ok(Some(at)) => {
                drop(value);
                self.waits(at, now);
                return Sequel::RetryAt(at);
            }
            Err(reason) => reason,
        };
        self.stopped(reason, now);
        Sequel::End(value.ok_or_else(|| self.error(reason)))
    }

    pub(crate) fn error(&mut self, reason: StopReason) -> Error<E> {
        Error {
            reason,
            attempts: self.call.attempts(),
            timed_out: self.timed_out,
            delegated: false,
            last: self.last.take(),
            what_failed: None,
        }
    }

    fn waits(&self, until: Time, now: Time) {
        let wait = until.since(now);
        self.call.report(EventKind::Waiting { wait });
    }

    fn stopped(&mut self, reason: StopReason, now: Time) {
        self.stop = Some(reason);
        self.call.stopped(reason, now);
    }
}
