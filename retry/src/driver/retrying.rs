//! The async retry loop, on tokio's clock. Its callers supply only the sending and the judging.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tokio::time::Sleep;

use super::clock::{sleep_until, tokio_now};
use super::progress::{Failure, Progress};
use crate::attempt::Attempt;
use crate::call::{CallOptions, Step};
use crate::{Error, Policy, Verdict};

/// What a protocol knows and the loop does not, for attempts that give `Result<T, E>`.
pub(crate) trait Adapter<P, T, E> {
    /// What the call keeps of an `E`.
    type Error;

    /// Ready once an attempt can be sent. The wait is part of the attempt, and an error ends it.
    #[inline]
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), E>> {
        Poll::Ready(Ok(()))
    }

    /// Gives back whatever was reserved for an attempt, since the call is going to wait.
    fn release(&mut self) {}

    /// Gives the verdict and the HTTP status, if any. An attempt that was cut off has no `result`,
    /// unless this puts an error in its place. `handle` is what the call was made with.
    fn judge(&mut self, handle: &P, result: &mut Option<Result<T, E>>) -> (Verdict, Option<u16>);

    /// Converts an error that has been judged, and has the last word on repeating its attempt.
    fn keep(&self, error: E, verdict: &mut Verdict) -> Self::Error;

    /// Prepares for a retry that was granted, and says whether it can be sent after all.
    fn rewind(&mut self, _: &mut Failure<T, Self::Error>) -> bool {
        true
    }
}

pin_project! {
    /// A call whose attempts are futures of the type `F`. Dropping it cancels the call.
    pub(crate) struct Retrying<P, F, E>
    where
        P: Borrow<Policy>,
    {
        pub(crate) progress: Progress<P, E>,
        state: State<P>,
        // These two lie outside the state, so that a change of state moves and drops neither.
        #[pin]
        future: Option<F>,
        #[pin]
        timer: Option<Sleep>,
    }
}

enum State<P: Borrow<Policy>> {
    /// Asking for an attempt. While the gate holds the call, the timer says when to ask again.
    Asking,
    /// The future is made once the adapter is ready, and the cutoff's timer once the attempt has to
    /// wait, so one that ends at its first poll pays for none.
    Sending(Attempt<P>),
    /// Waiting for the timer.
    BackingOff,
}

impl<P: Borrow<Policy> + Clone, F, E> Retrying<P, F, E> {
    #[inline]
    pub(crate) fn new(policy: P, options: CallOptions) -> Self {
        Self {
            progress: Progress::new(policy, options),
            state: State::Asking,
            future: None,
            timer: None,
        }
    }

    #[cfg(feature = "tower-05")]
    #[inline]
    pub(crate) fn progress(self: Pin<&mut Self>) -> &mut Progress<P, E> {
        self.project().progress
    }

    /// `send` starts the attempt with the given number. It is not a method of the adapter, so that
    /// its future need not have a name.
    #[inline]
    pub(crate) fn poll<A, T, X>(
        self: Pin<&mut Self>,
        adapter: &mut A,
        mut send: impl FnMut(&mut A, u32) -> F,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, Error<E>>>
    where
        A: Adapter<P, T, X, Error = E>,
        F: Future<Output = Result<T, X>>,
    {
        let this = self.project();
        let (progress, state) = (this.progress, this.state);
        let (mut future, mut timer) = (this.future, this.timer);
        loop {
            let attempt = match state {
                State::BackingOff => {
                    ready!(poll_some(timer.as_mut(), cx));
                    *state = State::Asking;
                    continue;
                }
                State::Asking => {
                    match progress.next(&mut tokio_now, || cx.waker()) {
                        Step::Send(attempt) => *state = State::Sending(attempt),
                        Step::Hold { until } => {
                            adapter.release();
                            timer.set(Some(sleep_until(until)));
                            ready!(poll_some(timer, cx));
                            return yield_now(cx);
                        }
                        Step::Stop(reason) => return Poll::Ready(Err(progress.error(reason))),
                    }
                    if timer.is_some() {
                        timer.set(None);
                    }
                    progress.sending();
                    continue;
                }
                State::Sending(attempt) => attempt,
            };

            let mut poll_attempt = || {
                let _inside = progress.call.inside(attempt);
                if future.is_none() {
                    ready!(adapter.poll_ready(cx))?;
                    future.set(Some(send(adapter, attempt.number())));
                }
                poll_some(future.as_mut(), cx)
            };
            let mut result = match poll_attempt() {
                Poll::Ready(result) => Some(result),
                Poll::Pending => {
                    if timer.is_none() {
                        timer.set(attempt.cutoff().map(sleep_until));
                    }
                    ready!(poll_some(timer.as_mut(), cx));
                    None
                }
            };
            future.set(None);

            let (mut verdict, status) = adapter.judge(progress.call.handle(), &mut result);
            let result = match result {
                Some(Ok(value)) if verdict.is_success() => {
                    progress.succeed(attempt, status, &mut tokio_now);
                    *state = State::Asking;
                    return Poll::Ready(Ok(value));
                }
                result => result,
            };
            let keep = |error| adapter.keep(error, &mut verdict);
            let failure = Failure {
                result: result.map(|result| result.map_err(keep)),
                verdict,
                status,
            };
            let now = tokio_now();
            let next = progress.fail(attempt, failure, now, |last| adapter.rewind(last));
            *state = State::Asking;
            let until = match next {
                ControlFlow::Break(result) => return Poll::Ready(result),
                ControlFlow::Continue(until) => until,
            };
            adapter.release();
            if until <= now {
                return yield_now(cx);
            }
            *state = State::BackingOff;
            timer.set(Some(sleep_until(until)));
        }
    }
}

#[inline]
fn poll_some<F: Future>(future: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
    future
        .as_pin_mut()
        .map_or(Poll::Pending, |future| future.poll(cx))
}

/// Stands in for a wait that is over at once, so that other tasks get to run.
fn yield_now<T>(cx: &Context<'_>) -> Poll<T> {
    cx.waker().wake_by_ref();
    Poll::Pending
}
