//! Reading reqwest's errors, and fitting ours into them.

use std::error::Error as StdError;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http_body::{Body, Frame};
use reqwest_middleware::Error as MiddlewareError;

use crate::error::{BoxError, chain};
use crate::http::fault::Fault;
use crate::{Error, StopReason};

/// The error inside, as a classifier would downcast it.
pub(super) fn inner(error: &MiddlewareError) -> &(dyn StdError + 'static) {
    match error {
        MiddlewareError::Middleware(error) => &**error,
        MiddlewareError::Reqwest(error) => error,
    }
}

/// What went wrong, and whether that was before the last hop had taken the request in.
pub(super) fn diagnose(error: &MiddlewareError) -> (Fault, bool) {
    let fault = Fault::of(error);
    let unsent = error.is_connect() || (fault == Fault::Unsent && !error.is_middleware());
    let mut links = chain(error).filter_map(|link| link.downcast_ref::<reqwest::Error>());
    match links.next() {
        Some(error) if error.is_timeout() => (Fault::TimedOut, unsent),
        Some(error) if error.is_dns() => (Fault::Unsent, unsent),
        _ => (fault, unsent),
    }
}

/// reqwest prints an error's URL, and errors end up in logs.
fn redact(mut error: MiddlewareError) -> MiddlewareError {
    if let Some(url) = error.url_mut() {
        url.set_query(None);
        url.set_fragment(None);
        // These fail only for a URL that can have neither.
        let _ = url.set_password(None);
        let _ = url.set_username("");
    }
    error
}

pub(super) fn finish(error: Error<MiddlewareError>) -> MiddlewareError {
    let mut error = error.map(redact);
    // Asked of the error and not of the verdict, which a classifier may have changed.
    let is_timeout = |last: &MiddlewareError| diagnose(last).0 == Fault::TimedOut;
    error.timed_out |= error.last.as_ref().is_some_and(is_timeout);
    let plain = error.reason == StopReason::NotRetryable && error.attempts == 1 && !error.timed_out;
    if let Some(last) = error.last.take_if(|_| plain) {
        return last;
    }
    let url = error.last.as_ref().and_then(|last| last.url().cloned());
    let error = error.map(unwrap).boxed();
    match url {
        _ if !error.timed_out => MiddlewareError::middleware(error),
        Some(url) => as_reqwest_error(error).with_url(url),
        None => as_reqwest_error(error),
    }
}

fn unwrap(error: MiddlewareError) -> BoxError {
    match error {
        MiddlewareError::Reqwest(error) => error.into(),
        // The plain conversion would hide the error's type from `downcast_ref`.
        MiddlewareError::Middleware(error) => {
            error.reallocate_into_boxed_dyn_error_without_backtrace()
        }
    }
}

/// Only a `reqwest::Error` can answer `is_timeout()`, which it does by searching its sources. It
/// has no constructor, but a body that fails yields one with the body's error as its source.
fn as_reqwest_error(error: Error) -> MiddlewareError {
    let mut body = reqwest::Body::wrap(Failing(Some(error)));
    match Pin::new(&mut body).poll_frame(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Some(Err(error))) => error.into(),
        _ => MiddlewareError::middleware(std::io::Error::from(std::io::ErrorKind::TimedOut)),
    }
}

struct Failing(Option<Error>);

impl Body for Failing {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Poll::Ready(self.0.take().map(Err))
    }
}
