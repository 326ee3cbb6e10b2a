//! What every driver adds to the core: the last error, and telling the observers.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::task::Waker;

use crate::attempt::Attempt;
use crate::call::{Call, CallOptions, Next, Step};
use crate::time::Time;
use crate::{Error, Event, EventKind, Overrides, Policy, StopReason, Verdict};

/// How an attempt ended.
pub(crate) struct Judged<T, E> {
    /// `None` if it was cut off.
    pub(crate) result: Option<Result<T, E>>,
    pub(crate) verdict: Verdict,
    /// The HTTP status, for the observers.
    pub(crate) status: Option<u16>,
}

impl<T, E> Judged<T, E> {
    #[inline]
    pub(crate) fn by(
        classify: impl FnOnce(&Result<T, E>) -> Verdict,
        result: Option<Result<T, E>>,
    ) -> Self {
        Self {
            verdict: result.as_ref().map_or(Verdict::timed_out(), classify),
            result,
            status: None,
        }
    }
}

/// The call's result, or else when its backoff ends, if it has one.
type Flow<T, E> = ControlFlow<Result<T, Error<E>>, Option<Time>>;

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

    /// [`Call::finish`], observed. `rewind` runs once a retry is granted, and may find that it
    /// cannot be sent after all.
    #[inline]
    pub(crate) fn finish<T>(
        &mut self,
        attempt: Attempt<P>,
        judged: Judged<T, E>,
        clock: &mut impl FnMut() -> Time,
        rewind: impl FnOnce(&mut Judged<T, E>) -> bool,
    ) -> Flow<T, E> {
        match judged.result {
            Some(Ok(value)) if judged.verdict.is_success() => {
                let (verdict, status) = (Verdict::success(), judged.status);
                let _done = self.call.finish(attempt, verdict, clock);
                self.report(|| EventKind::AttemptEnded { verdict, status });
                self.report(|| EventKind::Finished { stop: None });
                ControlFlow::Break(Ok(value))
            }
            result => self.fail(attempt, Judged { result, ..judged }, clock(), rewind),
        }
    }

    /// A value that is retried is dropped here: after the decision, so that it can be returned
    /// instead, and before the wait.
    #[cold]
    fn fail<T>(
        &mut self,
        attempt: Attempt<P>,
        mut judged: Judged<T, E>,
        now: Time,
        rewind: impl FnOnce(&mut Judged<T, E>) -> bool,
    ) -> Flow<T, E> {
        let (mut verdict, status) = (judged.verdict, judged.status);
        verdict.repeatable &= self.repeatable;
        self.timed_out = verdict.is_timeout();
        let next = self.call.finish(attempt, verdict, &mut || now);
        self.report_trouble(EventKind::AttemptEnded { verdict, status });
        let retry = match next {
            Next::Retry { at } if rewind(&mut judged) => Ok(at),
            Next::Retry { .. } => Err(StopReason::NotRepeatable),
            Next::Stop(reason) => Err(reason),
            // An error that the classifier calls a success is still the caller's error.
            Next::Done => Err(StopReason::NotRetryable),
        };
        let value = judged
            .result
            .and_then(|result| result.map_err(|error| self.last = Some(error)).ok());
        match retry {
            Ok(at) => {
                drop(value);
                let wait = at.since(now);
                self.report_trouble(EventKind::Waiting { wait });
                ControlFlow::Continue((at > now).then_some(at))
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
    fn report(&self, kind: impl FnOnce() -> EventKind) {
        let observers = &self.call.handle().borrow().shared.observers;
        if !observers.is_empty() {
            observers.notify(&self.event(kind()));
        }
    }

    /// Reports an event that is also worth a line in the log.
    #[cold]
    fn report_trouble(&self, kind: EventKind) {
        #[cfg(feature = "tracing")]
        crate::observe::log::emit(&self.event(kind));
        self.report(|| kind);
    }

    fn event(&self, kind: EventKind) -> Event<'_> {
        Event {
            kind,
            attempt: self.call.attempts(),
            destination: self.call.handle().borrow().shared.destination.as_deref(),
        }
    }
}
