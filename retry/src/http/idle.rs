//! Ending a response whose body has stalled.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use tokio::time::{Sleep, sleep};

use crate::error::BoxError;

/// Fails a response's body once it has sent nothing for a time: a reqwest middleware and a tower
/// layer.
///
/// A policy's timeouts end when the response is returned, and a limit on the whole body would cut
/// off a long stream that is healthy. This limits each wait for more of it. Time that the reader
/// spends elsewhere does not count.
///
/// Add it after [`Retry`](super::Retry), so that a stall in what `Retry` reads ahead is an attempt
/// that timed out. A later stall is the reader's error, and is not retried.
///
/// ```
/// use std::time::Duration;
/// use stormbreak::http::{IdleTimeout, Retry};
///
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(Retry::default())
///     .with(IdleTimeout::new(Duration::from_secs(30)))
///     .build();
/// ```
// Not an option of `Retry`, whose layer keeps the error type of the body below. With hyper that is
// one that only hyper can make.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct IdleTimeout(Duration);

impl IdleTimeout {
    /// Allows a body to be silent for `limit`. The error is a [`std::io::Error`] of the kind
    /// `TimedOut`, for which reqwest's `is_timeout()` is true.
    pub fn new(limit: Duration) -> Self {
        Self(limit)
    }

    pub(crate) fn watch<B>(self, body: B) -> IdleTimeoutBody<B> {
        IdleTimeoutBody {
            body: Some(body),
            limit: self.0,
            timer: None,
            waiting: false,
        }
    }
}

pin_project! {
    /// The response body that [`IdleTimeout`] returns as a layer.
    pub struct IdleTimeoutBody<B> {
        // Dropped once it has stalled, which frees its connection.
        #[pin]
        body: Option<B>,
        limit: Duration,
        // Boxed, so that a body which is `Unpin` stays so.
        timer: Option<Pin<Box<Sleep>>>,
        // Whether the timer is set for the frame that is awaited.
        waiting: bool,
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for IdleTimeoutBody<B> {
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let mut this = self.project();
        let limit = *this.limit;
        if let Some(body) = this.body.as_mut().as_pin_mut() {
            if let Poll::Ready(frame) = body.poll_frame(cx) {
                *this.waiting = false;
                return Poll::Ready(frame).map_err(Into::into);
            }
            let timer = this.timer.get_or_insert_with(|| Box::pin(sleep(limit)));
            if !std::mem::replace(this.waiting, true) {
                timer.set(sleep(limit));
            }
            ready!(timer.as_mut().poll(cx));
            this.body.set(None);
            return Poll::Ready(Some(Err(stalled(limit))));
        }
        // The error has been given. Repeating it would spin a reader that skips errors.
        Poll::Ready(None)
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_some_and(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

fn stalled(limit: Duration) -> BoxError {
    let message = format!("the response's body sent nothing for {limit:?}");
    io::Error::new(io::ErrorKind::TimedOut, message).into()
}

impl<B> fmt::Debug for IdleTimeoutBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdleTimeoutBody").finish_non_exhaustive()
    }
}
