//! A call on tokio's clock.

use std::borrow::Borrow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tokio::time::Sleep;

use super::clock::{sleep_until, tokio_now};
use super::progress::{Failure, Progress};
use crate::attempt::Attempt;
use crate::call::Step;
use crate::{Error, Policy};

pin_project! {
    pub(crate) struct Paced<P, E>
    where
        P: Borrow<Policy>,
    {
        pub(crate) progress: Progress<P, E>,
        pub(crate) attempt: Option<Attempt<P>>,
        backing_off: bool,
        // Ends the attempt, the backoff or the hold, whichever is under way. With no wait there is
        // none, and the call yields instead, so that other tasks get to run.
        #[pin]
        timer: Option<Sleep>,
    }
}

impl<P: Borrow<Policy> + Clone, E> Paced<P, E> {
    #[inline]
    pub(crate) fn new(progress: Progress<P, E>) -> Self {
        Self {
            progress,
            attempt: None,
            backing_off: false,
            timer: None,
        }
    }

    #[cfg(feature = "__http")]
    #[inline]
    pub(crate) fn progress_mut(self: Pin<&mut Self>) -> &mut Progress<P, E> {
        self.project().progress
    }

    /// Waits out the backoff and the gate. On `Ok` the attempt counts as sent.
    #[inline]
    pub(crate) fn poll_admit(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error<E>>> {
        let mut this = self.project();
        if *this.backing_off {
            let Some(timer) = this.timer.as_mut().as_pin_mut() else {
                *this.backing_off = false;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            };
            ready!(timer.poll(cx));
            *this.backing_off = false;
        }
        match this.progress.next(&mut tokio_now, || cx.waker()) {
            Step::Send(attempt) => {
                match this.attempt.insert(attempt).cutoff() {
                    Some(cutoff) => this.timer.set(Some(sleep_until(cutoff))),
                    None if this.timer.is_some() => this.timer.set(None),
                    None => {}
                }
                Poll::Ready(Ok(()))
            }
            Step::Hold { until } => {
                this.timer.set(Some(sleep_until(until)));
                if poll_timer(this.timer, cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
                Poll::Pending
            }
            Step::Stop(reason) => Poll::Ready(Err(this.progress.error(reason))),
        }
    }

    /// Ready once it is time to cut the attempt off.
    pub(crate) fn poll_cutoff(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        poll_timer(self.project().timer, cx)
    }

    /// See [`Progress::succeed`].
    #[inline]
    pub(crate) fn succeed(self: Pin<&mut Self>, status: Option<u16>) {
        let this = self.project();
        let attempt = this.attempt.take().expect("an attempt was admitted");
        this.progress.succeed(attempt, status, &mut tokio_now);
    }

    /// The call's result, or `None` if there will be a retry. See [`Progress::fail`].
    pub(crate) fn fail<T>(
        self: Pin<&mut Self>,
        failure: Failure<T, E>,
        rewind: impl FnOnce() -> bool,
    ) -> Option<Result<T, Error<E>>> {
        let mut this = self.project();
        let now = tokio_now();
        let attempt = this.attempt.take().expect("an attempt was admitted");
        let flow = this.progress.fail(attempt, failure, now, rewind);
        let back_off = |at| {
            *this.backing_off = true;
            this.timer.set((at > now).then(|| sleep_until(at)));
        };
        flow.map_continue(back_off).break_value()
    }
}

fn poll_timer(timer: Pin<&mut Option<Sleep>>, cx: &mut Context<'_>) -> Poll<()> {
    timer
        .as_pin_mut()
        .map_or(Poll::Pending, |timer| timer.poll(cx))
}
