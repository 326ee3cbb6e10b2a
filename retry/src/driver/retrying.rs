//! The async retry loop, on tokio's clock. Its callers supply only the sending and the judging.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tokio::time::Sleep;

use super::clock::{sleep_until, tokio_now};
use super::progress::{Judged, Progress};
use crate::attempt::Attempt;
use crate::call::{CallOptions, Step};
use crate::time::Time;
use crate::{Error, Policy};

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

    /// An attempt that was cut off has no `result`. `handle` is what the call was made with.
    fn judge(&mut self, handle: &P, result: Option<Result<T, E>>) -> Judged<T, Self::Error>;

    /// Prepares for a retry that was granted, and says whether it can be sent after all.
    fn rewind(&mut self, _: &mut Judged<T, Self::Error>) -> bool {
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
        #[pin]
        state: State<P, F>,
    }
}

pin_project! {
    #[project = StateProj]
    #[project_replace = StateOwned]
    enum State<P, F>
    where
        P: Borrow<Policy>,
    {
        // About to ask for an attempt.
        Asking,
        // In the gate's line, until the gate wakes the task or the timer fires.
        Held { #[pin] timer: Sleep },
        // There is a future once the adapter is ready, and a timer once the attempt has to wait.
        Sending {
            attempt: Attempt<P>,
            #[pin]
            future: Option<F>,
            #[pin]
            timer: Option<Sleep>,
        },
        BackingOff { #[pin] timer: Sleep },
    }
}

impl<P: Borrow<Policy> + Clone, F, E> Retrying<P, F, E> {
    #[inline]
    pub(crate) fn new(policy: P, options: CallOptions) -> Self {
        Self {
            progress: Progress::new(policy, options),
            state: State::Asking,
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
        let (progress, mut state) = (this.progress, this.state);
        loop {
            match state.as_mut().project() {
                StateProj::Asking | StateProj::Held { .. } => {
                    match progress.next(&mut tokio_now, || cx.waker()) {
                        Step::Send(attempt) => state.set(State::Sending {
                            attempt,
                            future: None,
                            timer: None,
                        }),
                        Step::Hold { until } => {
                            adapter.release();
                            state.set(State::Held {
                                timer: sleep_until(until),
                            });
                            if let StateProj::Held { timer } = state.project() {
                                ready!(timer.poll(cx));
                            }
                            return yield_now(cx);
                        }
                        Step::Stop(reason) => return Poll::Ready(Err(progress.error(reason))),
                    }
                }
                StateProj::Sending {
                    attempt,
                    mut future,
                    timer,
                } => {
                    let mut poll_attempt = || {
                        if future.is_none() {
                            ready!(adapter.poll_ready(cx))?;
                            future.set(Some(send(adapter, attempt.number())));
                        }
                        poll_some(future.as_mut(), cx)
                    };
                    let result = match poll_attempt() {
                        Poll::Ready(result) => Some(result),
                        Poll::Pending => {
                            ready!(poll_cutoff(attempt.cutoff(), timer, cx).map(|()| None))
                        }
                    };
                    let StateOwned::Sending { attempt, .. } =
                        state.as_mut().project_replace(State::Asking)
                    else {
                        unreachable!("the state was matched just above");
                    };
                    let judged = adapter.judge(progress.call.handle(), result);
                    let rewind = |judged: &mut _| adapter.rewind(judged);
                    let backoff = match progress.finish(attempt, judged, &mut tokio_now, rewind) {
                        ControlFlow::Break(result) => return Poll::Ready(result),
                        ControlFlow::Continue(backoff) => backoff,
                    };
                    adapter.release();
                    let Some(until) = backoff else {
                        return yield_now(cx);
                    };
                    state.set(State::BackingOff {
                        timer: sleep_until(until),
                    });
                }
                StateProj::BackingOff { timer } => {
                    ready!(timer.poll(cx));
                    state.set(State::Asking);
                }
            }
        }
    }
}

/// Makes the timer only now, so that an attempt which ends at its first poll pays for none.
fn poll_cutoff(
    cutoff: Option<Time>,
    mut timer: Pin<&mut Option<Sleep>>,
    cx: &mut Context<'_>,
) -> Poll<()> {
    if timer.is_none() {
        timer.set(cutoff.map(sleep_until));
    }
    poll_some(timer, cx)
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
