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

impl<T, E> Failure<T, E> {
    pub(crate) fn new(result: Option<Result<T, E>>, verdict: Verdict) -> Self {
        Self {
            result,
            verdict,
            status: None,
        }
    }
}

pub(crate) struct Progress<P: Borrow<Policy>, E> {
    pub(crate) call: Call<P>,
    pub(crate) last: Option<E>,
    pub(crate) stop: Option<StopReason>,
    timed_out: bool,
    held: bool,
    repeatable: bool,
    #[cfg(feature = "unstable")]
    observer: Option<crate::observe::Observer>,
}

impl<P: Borrow<Policy> + Clone, E> Progress<P, E> {
    #[inline]
    pub(crate) fn new(policy: P) -> Self {
        Self {
            call: Call::new(policy, CallOptions::default()),
            last: None,
            stop: None,
            timed_out: false,
            held: false,
            repeatable: true,
            #[cfg(feature = "unstable")]
            observer: None,
        }
    }

    /// Applies `overrides` to a call whose driver cannot tell if a failed attempt has run.
    #[inline]
    pub(crate) fn apply(&mut self, overrides: &Overrides) {
        self.call
            .set_options(overrides.over(CallOptions::default()));
        self.repeatable = overrides.idempotent.unwrap_or(true);
        self.listen(overrides);
    }

    /// Adds the call's own observer.
    #[inline]
    pub(crate) fn listen(&mut self, _overrides: &Overrides) {
        #[cfg(feature = "unstable")]
        self.observer.clone_from(&_overrides.observer);
    }

    /// [`Call::next`], observed.
    #[inline]
    pub(crate) fn next<'w>(
        &mut self,
        clock: &mut impl FnMut() -> Time,
        waker: impl FnOnce() -> &'w Waker,
    ) -> Step<P> {
        if self.call.attempts() == 0 && !self.held {
            self.report(|| EventKind::Started);
        }
        let step = self.call.next(clock, waker);
        match step {
            Step::Send(_) => self.report(|| EventKind::AttemptStarted),
            Step::Hold { .. } if self.held => {}
            Step::Hold { .. } => self.report_trouble(EventKind::Held),
            Step::Stop(reason) => self.stopped(reason),
        }
        self.held = matches!(step, Step::Hold { .. });
        step
    }

    /// Ends the call with a success.
    #[inline]
    pub(crate) fn succeed(
        &mut self,
        attempt: Attempt<P>,
        status: Option<u16>,
        clock: &mut impl FnMut() -> Time,
    ) {
        let verdict = Verdict::success();
        let _done = self.call.finish(attempt, verdict, clock);
        self.report(|| EventKind::AttemptEnded { verdict, status });
        self.report(|| EventKind::Finished { stop: None });
    }

    /// Ends the call, or says when its wait ends. A value that is retried is dropped here: after
    /// the decision, so that it can be returned instead, and before the wait.
    ///
    /// `rewind` runs once a retry is granted, and may find that it cannot be sent after all.
    #[cold]
    pub(crate) fn fail<T>(
        &mut self,
        attempt: Attempt<P>,
        failure: Failure<T, E>,
        now: Time,
        rewind: impl FnOnce() -> bool,
    ) -> ControlFlow<Result<T, Error<E>>, Time> {
        let Failure {
            result,
            mut verdict,
            status,
        } = failure;
        verdict.repeatable &= self.repeatable;
        self.timed_out = verdict.is_timeout();
        let next = self.call.finish(attempt, verdict, &mut || now);
        self.report_trouble(EventKind::AttemptEnded { verdict, status });
        let value = result.and_then(|result| result.map_err(|error| self.last = Some(error)).ok());
        let reason = match next {
            Next::Retry { at } if rewind() => {
                drop(value);
                let wait = at.since(now);
                self.report_trouble(EventKind::Waiting { wait });
                return ControlFlow::Continue(at);
            }
            Next::Retry { .. } => StopReason::NotRepeatable,
            Next::Stop(reason) => reason,
            // An error that the classifier calls a success is still the caller's error.
            Next::Done => StopReason::NotRetryable,
        };
        self.stopped(reason);
        ControlFlow::Break(value.ok_or_else(|| self.error(reason)))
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
    fn report(&self, kind: impl FnOnce() -> EventKind) {
        let observed = !self.call.handle().borrow().shared.observers.is_empty();
        #[cfg(feature = "unstable")]
        let observed = observed || self.observer.is_some();
        if observed {
            self.notify(kind());
        }
    }

    /// Reports an event that is also worth a line in the log.
    #[cold]
    fn report_trouble(&self, kind: EventKind) {
        #[cfg(feature = "tracing")]
        crate::observe::log::emit(&self.event(kind));
        self.report(|| kind);
    }

    #[inline(never)]
    fn notify(&self, kind: EventKind) {
        let event = self.event(kind);
        self.call.handle().borrow().shared.observers.notify(&event);
        #[cfg(feature = "unstable")]
        if let Some(observer) = &self.observer {
            observer.notify(&event);
        }
    }

    fn event(&self, kind: EventKind) -> Event<'_> {
        Event {
            kind,
            attempt: self.call.attempts(),
            destination: self.call.handle().borrow().shared.destination.as_deref(),
        }
    }
}
