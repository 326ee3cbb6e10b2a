//! Retries an async closure on tokio.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::adapter::Adapter;
use super::retrying::Retrying;
use crate::call::CallOptions;
use crate::observe::Status;
use crate::{Error, Overrides, Policy, Verdict};

impl Policy {
    /// Runs an async `operation` under this policy, calling it once for each attempt.
    ///
    /// Every error is retried unless you narrow that with [`when`](AsyncRetry::when) or
    /// [`classify`](AsyncRetry::classify). Dropping the future cancels the call: nothing more is
    /// sent and its permits are released. Waits and timeouts need tokio's timer.
    ///
    /// ```
    /// use std::io::ErrorKind;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # async fn fetch(id: u32) -> std::io::Result<u32> { Ok(id) }
    /// let policy = stormbreak::Policy::default();
    /// let order = policy
    ///     .retry(|| fetch(7))
    ///     .when(|error| error.kind() != ErrorKind::NotFound)
    ///     .await?;
    /// # Ok(()) }
    /// ```
    ///
    /// For a closure that borrows `&mut` state, see [`retry_mut`](Self::retry_mut).
    ///
    /// The future borrows the policy. To spawn it, move a clone into the task:
    /// `tokio::spawn(async move { policy.retry(fetch).await })`.
    #[inline]
    #[allow(clippy::type_complexity)]
    pub fn retry<T, E, F, Fut>(
        &self,
        operation: F,
    ) -> AsyncRetry<'_, F, Fut, E, impl FnMut(&Result<T, E>) -> Verdict + use<T, E, F, Fut>>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        AsyncRetry {
            call: Retrying::new(self, CallOptions::default()),
            operation,
            classify: |result: &Result<T, E>| Verdict::of(result, |_| true),
        }
    }
}

pin_project! {
    /// An async call. See [`Policy::retry`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct AsyncRetry<'a, F, Fut, E, C> {
        #[pin]
        call: Retrying<&'a Policy, Fut, E>,
        operation: F,
        classify: C,
    }
}

impl<'a, T, E, F, Fut, C> AsyncRetry<'a, F, Fut, E, C>
where
    Fut: Future<Output = Result<T, E>>,
{
    /// Retries only the errors for which `retryable` is true. Without this, every error is retried.
    #[inline]
    pub fn when(
        self,
        mut retryable: impl FnMut(&E) -> bool,
    ) -> AsyncRetry<'a, F, Fut, E, impl FnMut(&Result<T, E>) -> Verdict> {
        self.classify(move |result| Verdict::of(result, &mut retryable))
    }

    /// Judges each result with `classify`. If retrying stops on an `Ok`, that value is returned.
    #[inline]
    pub fn classify<D>(self, classify: D) -> AsyncRetry<'a, F, Fut, E, D>
    where
        D: FnMut(&Result<T, E>) -> Verdict,
    {
        AsyncRetry {
            call: self.call,
            operation: self.operation,
            classify,
        }
    }

    /// Sets this call apart from the policy's limits. It still draws on the policy's budget.
    #[inline]
    pub fn with(mut self, overrides: Overrides) -> Self {
        self.call.progress.apply(&overrides);
        self
    }

    pub(super) fn unhedged(mut self) -> Self {
        self.call.progress.can_hedge = false;
        self
    }
}

impl<T, E, F, Fut, C> Future for AsyncRetry<'_, F, Fut, E, C>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    C: FnMut(&Result<T, E>) -> Verdict,
{
    type Output = Result<T, Error<E>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.call.poll(this.classify, |_, _| (this.operation)(), cx)
    }
}

impl<P, T, E, C: FnMut(&Result<T, E>) -> Verdict> Adapter<P, T, E> for C {
    type Error = E;

    #[inline]
    fn judge(&mut self, _: &P, result: &mut Option<Result<T, E>>) -> (Verdict, Status) {
        let verdict = result.as_ref().map_or(Verdict::timed_out(), self);
        (verdict, Status::default())
    }

    fn can_hedge(&mut self) -> bool {
        true
    }

    fn keep(&self, error: E, _: &mut Verdict) -> E {
        error
    }
}

impl<F, Fut, E, C> fmt::Debug for AsyncRetry<'_, F, Fut, E, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncRetry")
            .field("policy", self.call.progress.call.handle())
            .finish_non_exhaustive()
    }
}
