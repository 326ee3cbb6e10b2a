//! Retries an async closure on tokio.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tokio::time::Sleep;

use super::Failures;
use super::clock::{sleep_until, tokio_now};
use crate::call::{Call, CallOptions, Next, Step};
use crate::{Error, Policy, Verdict};

impl Policy {
    /// Runs an async `operation` under this policy, calling it once for each attempt.
    ///
    /// Dropping the future cancels the call: nothing more is sent and its permits are released.
    /// Waits and timeouts need a tokio runtime with its timer enabled.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # async fn fetch() -> std::io::Result<u32> { Ok(7) }
    /// let policy = stormbreak::Policy::default();
    /// let answer = policy.retry(fetch).await?;
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn retry<T, E, F, Fut>(
        &self,
        operation: F,
    ) -> Retry<'_, F, Fut, E, impl FnMut(&Result<T, E>) -> Verdict + use<T, E, F, Fut>>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        Retry {
            call: Call::new(self, CallOptions::default()),
            operation,
            classify: |result: &Result<T, E>| Verdict::of(result, |_| true),
            failures: Failures::NONE,
            backing_off: false,
            attempt: None,
            timer: None,
        }
    }
}

pin_project! {
    /// An async call. See [`Policy::retry`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Retry<'a, F, Fut, E, C> {
        call: Call<&'a Policy>,
        operation: F,
        classify: C,
        failures: Failures<E>,
        backing_off: bool,
        #[pin]
        attempt: Option<Fut>,
        // Ends the attempt, the backoff or the hold, whichever is under way.
        #[pin]
        timer: Option<Sleep>,
    }
}

impl<'a, T, E, F, Fut, C> Retry<'a, F, Fut, E, C>
where
    Fut: Future<Output = Result<T, E>>,
{
    /// Retries only the errors for which `retryable` is true. Without this, every error is retried.
    pub fn when(
        self,
        mut retryable: impl FnMut(&E) -> bool,
    ) -> Retry<'a, F, Fut, E, impl FnMut(&Result<T, E>) -> Verdict> {
        self.classify(move |result| Verdict::of(result, &mut retryable))
    }

    /// Judges each result with `classify`. If retrying stops on an `Ok`, that value is returned.
    pub fn classify<D>(self, classify: D) -> Retry<'a, F, Fut, E, D>
    where
        D: FnMut(&Result<T, E>) -> Verdict,
    {
        let Self {
            call,
            operation,
            failures,
            backing_off,
            attempt,
            timer,
            ..
        } = self;
        Retry {
            call,
            operation,
            classify,
            failures,
            backing_off,
            attempt,
            timer,
        }
    }
}

impl<T, E, F, Fut, C> Future for Retry<'_, F, Fut, E, C>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    C: FnMut(&Result<T, E>) -> Verdict,
{
    type Output = Result<T, Error<E>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if *this.backing_off {
            ready!(poll_timer(this.timer.as_mut(), cx));
            *this.backing_off = false;
        }
        if this.attempt.is_none() {
            match this.call.next(&mut tokio_now, || cx.waker().clone()) {
                Step::Send { cutoff } => {
                    this.timer.set(cutoff.map(sleep_until));
                    this.attempt.set(Some((this.operation)()));
                }
                Step::Hold { until } => {
                    this.timer.set(Some(sleep_until(until)));
                    return wake_at_timer(this.timer, cx);
                }
                Step::Stop(reason) => {
                    return Poll::Ready(Err(this.failures.error(reason, this.call.attempts())));
                }
            }
        }
        let polled = this
            .attempt
            .as_mut()
            .as_pin_mut()
            .map(|attempt| attempt.poll(cx));
        let next = if let Some(Poll::Ready(result)) = polled {
            this.attempt.set(None);
            let verdict = (this.classify)(&result);
            let next = this.call.finish(verdict, &mut tokio_now);
            if let Some(ended) = this
                .failures
                .settle(result, verdict, next, this.call.attempts())
            {
                return Poll::Ready(ended);
            }
            next
        } else {
            ready!(poll_timer(this.timer.as_mut(), cx));
            this.attempt.set(None);
            this.failures.timed_out = true;
            this.call.cut_off(&mut tokio_now)
        };
        match next {
            Next::Stop(reason) => {
                Poll::Ready(Err(this.failures.error(reason, this.call.attempts())))
            }
            Next::Retry { at } if at > tokio_now() => {
                *this.backing_off = true;
                this.timer.set(Some(sleep_until(at)));
                wake_at_timer(this.timer, cx)
            }
            // With no wait, yield all the same, so that other tasks get to run.
            _ => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}

fn poll_timer(timer: Pin<&mut Option<Sleep>>, cx: &mut Context<'_>) -> Poll<()> {
    timer
        .as_pin_mut()
        .map_or(Poll::Pending, |timer| timer.poll(cx))
}

fn wake_at_timer<T>(timer: Pin<&mut Option<Sleep>>, cx: &mut Context<'_>) -> Poll<T> {
    if poll_timer(timer, cx).is_ready() {
        cx.waker().wake_by_ref();
    }
    Poll::Pending
}

impl<F, Fut, E, C> fmt::Debug for Retry<'_, F, Fut, E, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("attempts", &self.call.attempts())
            .finish_non_exhaustive()
    }
}
