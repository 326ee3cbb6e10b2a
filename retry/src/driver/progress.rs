//! What every driver adds to the core: the last error, and telling the observers.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::task::Waker;

use crate::attempt::Attempt;
use crate::call::{Call, CallOptions, Next, Step};
use crate::time::Time;
use crate::{Error, Event, EventKind, Overrides, Policy, StopReason, Verdict};

/// An attempt that did not end in a successful value.
pub(crate) struct Failure<T, E> {
    /// `None` if it was cut off.
    pub(crate) result: Option<Result<T, E>>,
    pub(crate) verdict: Verdict,
    pub(crate) status: Option<u16>,
}

pub(crate) struct Progress<P: Borrow<Policy>, E> {
    pub(crate) call: Call<P>,
    last: Option<E>,
    pub(crate) stop: Option<StopReason>,
    timed_out: bool,
    held: bool,
    repeatable: bool,
}

impl<P: Borrow<Policy> + Clone, E> Progress<P, E> {
    #[inline]
    pub(crate) fn new(policy: P, options: CallOptions) -> Self {
        Self {
            call: Call::new(policy, options),
            last: None,
            stop: None,
            timed_out: false,
            held: false,
            repeatable: true,
        }
    }

    /// Applies `overrides` to a call whose driver cannot tell if a failed attempt has run.
    #[inline]
    pub(crate) fn apply(&mut self, overrides: &Overrides) {
        self.call.set_options(overrides.options);
        self.repeatable = overrides.idempotent.unwrap_or(true);
    }

    /// Whether the call has yet to ask for its first attempt.
    #[inline]
    pub(crate) fn is_new(&self) -> bool {
        self.call.attempts() == 0 && !self.held
    }

    /// [`Call::next`], observed.
    #[inline]
    pub(crate) fn next<'w>(
        &mut self,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<P> {
        if self.is_new() {
            self.report(|| [EventKind::Started]);
        }
        let was_held = std::mem::take(&mut self.held);
        match self.call.next(clock, waker) {
            Step::Send(attempt) => Step::Send(attempt),
            Step::Hold { until } => {
                self.held = true;
                if !was_held {
                    self.report_trouble(EventKind::Held);
                }
                Step::Hold { until }
            }
            Step::Stop(reason) => {
                self.stopped(reason);
                Step::Stop(reason)
            }
        }
    }

    /// Reports the attempt that [`next`](Self::next) gave, once the driver has put it in place.
    #[inline]
    pub(crate) fn sending(&self) {
        self.report(|| [EventKind::AttemptStarted]);
    }

    /// Ends the call with a success.
    #[inline]
    pub(crate) fn succeed(
        &mut self,
        attempt: &mut Attempt<P>,
        status: Option<u16>,
        clock: &mut impl FnMut() -> Time,
    ) {
        let verdict = Verdict::success();
        let _done = self.call.settle(attempt, verdict, clock);
        self.report(|| {
            [
                EventKind::AttemptEnded { verdict, status },
                EventKind::Finished { stop: None },
            ]
        });
    }

    /// Ends the call, or says when its wait ends. A value that is retried is dropped here: after
    /// the decision, so that it can be returned instead, and before the wait.
    ///
    /// `rewind` runs once a retry is granted, and may find that it cannot be sent after all.
    #[cold]
    pub(crate) fn fail<T>(
        &mut self,
        attempt: &mut Attempt<P>,
        mut failure: Failure<T, E>,
        now: Time,
        rewind: impl FnOnce(&mut Failure<T, E>) -> bool,
    ) -> ControlFlow<Result<T, Error<E>>, Time> {
        let (mut verdict, status) = (failure.verdict, failure.status);
        verdict.repeatable &= self.repeatable;
        self.timed_out = verdict.is_timeout();
        let next = self.call.settle(attempt, verdict, &mut || now);
        self.report_trouble(EventKind::AttemptEnded { verdict, status });
        let retry = match next {
            Next::Retry { at } if rewind(&mut failure) => Ok(at),
            Next::Retry { .. } => Err(StopReason::NotRepeatable),
            Next::Stop(reason) => Err(reason),
            // An error that the classifier calls a success is still the caller's error.
            Next::Done => Err(StopReason::NotRetryable),
        };
        let value = failure
            .result
            .and_then(|result| result.map_err(|error| self.last = Some(error)).ok());
        match retry {
            Ok(at) => {
                drop(value);
                let wait = at.since(now);
                self.report_trouble(EventKind::Waiting { wait });
                ControlFlow::Continue(at)
            }
            Err(reason) => {
                self.stopped(reason);
                ControlFlow::Break(value.ok_or_else(|| self.error(reason)))
            }
        }
    }

    pub(crate) fn error(&mut self, reason: StopReason) -> Error<E> {
        Error {
            reason,
            attempts: self.call.attempts(),
            timed_out: self.timed_out,
            delegated: false,
            last: self.last.take(),
        }
    }

    fn stopped(&mut self, reason: StopReason) {
        self.stop = Some(reason);
        self.report_trouble(EventKind::Finished { stop: self.stop });
    }

    #[inline]
    fn report<const N: usize>(&self, kinds: impl FnOnce() -> [EventKind; N]) {
        let observers = &self.call.handle().borrow().shared.observers;
        if !observers.is_empty() {
            for kind in kinds() {
                observers.notify(&self.event(kind));
            }
        }
    }

    /// Reports an event that is also worth a line in the log.
    #[cold]
    fn report_trouble(&self, kind: EventKind) {
        #[cfg(feature = "tracing")]
        crate::observe::log::emit(&self.event(kind));
        self.report(|| [kind]);
    }

    fn event(&self, kind: EventKind) -> Event<'_> {
        Event {
            kind,
            attempt: self.call.attempts(),
            destination: self.call.handle().borrow().shared.destination.as_deref(),
        }
    }
}
