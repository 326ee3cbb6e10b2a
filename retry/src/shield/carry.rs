//! What a handler can do with the request that it serves, beyond making calls.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use crate::driver::clock::tokio_now;
use crate::serving::{Serving, ambient};
use crate::time::Time;

/// Makes the calls of `future` on behalf of the request that is being served here, wherever it is
/// polled. A task that is spawned without this inherits nothing.
///
/// Past the request's deadline those calls fail at once, even if it has been answered. So do not
/// carry work that is meant to outlive it.
///
/// ```
/// # async fn fetch_reviews() {}
/// # async fn handler() {
/// let reviews = tokio::spawn(stormbreak::shield::carry(fetch_reviews()));
/// # }
/// ```
pub fn carry<F: Future>(future: F) -> Carried<F> {
    let serving = ambient::current();
    Carried { future, serving }
}

/// The time left to the request that is being served here, if its caller has said.
///
/// Calls through a [`Policy`](crate::Policy) keep to it by themselves. Use it for the rest, such as
/// a database's statement timeout. It can be zero, which PostgreSQL would take for no limit.
pub fn time_left() -> Option<Duration> {
    let deadline = ambient::current()?.deadline();
    (deadline != Time::NEVER).then(|| deadline.since(tokio_now()))
}

pin_project! {
    /// See [`carry`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Carried<F> {
        #[pin]
        future: F,
        serving: Option<Serving>,
    }
}

impl<F: Future> Future for Carried<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        ambient::within(this.serving, || this.future.poll(cx))
    }
}

impl<F> fmt::Debug for Carried<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Carried").finish_non_exhaustive()
    }
}
