//! The loop that every HTTP adapter runs.

use std::borrow::Cow;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use http::{Extensions, Method, StatusCode};

use super::replay::Recording;
use super::{Outcome, endpoint};
use crate::call::CallOptions;
use crate::driver::lazy::Lazy;
use crate::driver::progress::Failure;
use crate::{Error, Overrides, Policy, Verdict};

/// One request, with the means to send it.
pub(crate) trait Exchange: Send {
    type Response: Send;
    type Error: Send;

    /// What the caller gets when the call ends in an error.
    type Failed;

    fn facts(&self) -> Facts<'_>;

    fn send(
        &mut self,
        attempt: u32,
    ) -> impl Future<Output = Result<Self::Response, Self::Error>> + Send;

    fn judge(&self, result: &Result<Self::Response, Self::Error>) -> Verdict;

    /// The request's body, if it is a stream.
    fn recording(&self) -> Option<&Recording>;

    /// Gives back whatever was reserved for an attempt that is not about to be sent.
    fn release(&mut self) {}

    fn status(response: &Self::Response) -> StatusCode;

    fn extensions(response: &mut Self::Response) -> &mut Extensions;

    /// Stands in for an error where the transport reported none.
    fn error(error: io::Error) -> Self::Error;

    fn failed(error: Error<Self::Error>) -> Self::Failed;
}

/// What a policy needs to know of a request.
pub(crate) struct Facts<'a> {
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    /// A deadline that the protocol carries.
    pub(crate) deadline: Option<Duration>,
    pub(crate) overrides: Option<&'a Overrides>,
}

impl Facts<'_> {
    #[inline]
    fn tell<E>(self, call: Pin<&mut Lazy<&Policy, E>>) {
        let gated = call.handle().shared.gate.is_on();
        if !gated && self.deadline.is_none() && self.overrides.is_none() {
            return;
        }
        let mut options = CallOptions {
            endpoint: endpoint::key(self.method, self.path),
            deadline: self.deadline,
            ..CallOptions::default()
        };
        let progress = call.progress();
        if let Some(overrides) = self.overrides {
            options = overrides.over(options);
            progress.listen(overrides);
        }
        progress.call.set_options(options);
    }
}

/// An `async fn` would hold `exchange` twice, and it is large.
#[allow(clippy::manual_async_fn)]
pub(crate) fn run<X: Exchange>(
    mut exchange: X,
    policy: Cow<'_, Policy>,
) -> impl Future<Output = Result<X::Response, X::Failed>> + Send {
    async move {
        let mut call = pin!(Lazy::new(&*policy));
        exchange.facts().tell(call.as_mut());
        let mut attempts = 0;
        loop {
            poll_fn(|cx| {
                let admitted = call.as_mut().poll_admit(cx);
                if admitted.is_pending() {
                    exchange.release();
                }
                admitted
            })
            .await
            .map_err(X::failed)?;
            attempts += 1;
            let result = {
                let mut sending = pin!(exchange.send(attempts));
                poll_fn(|cx| {
                    let polled = sending.as_mut().poll(cx);
                    if polled.is_pending() && call.as_mut().poll_cutoff(cx).is_ready() {
                        return Poll::Ready(Err(X::error(cut_off())));
                    }
                    polled
                })
                .await
            };
            let verdict = exchange.judge(&result);
            match result {
                Ok(mut response) if verdict.is_success() => {
                    call.succeed(Some(X::status(&response).as_u16()));
                    let stop = None;
                    Outcome { attempts, stop }.attach(X::extensions(&mut response));
                    return Ok(response);
                }
                result => {
                    if let Some(result) = fail(&exchange, call.as_mut(), result, verdict) {
                        return result.map_err(X::failed);
                    }
                }
            }
        }
    }
}

/// The call's result, or `None` if there will be a retry.
#[cold]
fn fail<X: Exchange>(
    exchange: &X,
    mut call: Pin<&mut Lazy<&Policy, X::Error>>,
    result: Result<X::Response, X::Error>,
    mut verdict: Verdict,
) -> Option<Result<X::Response, Error<X::Error>>> {
    let recording = exchange.recording();
    verdict.repeatable &= recording.is_none_or(Recording::is_whole);
    let status = result.as_ref().ok().map(X::status);
    let failure = Failure {
        result: Some(result),
        verdict,
        status: status.map(|status| status.as_u16()),
    };
    let rewind = || recording.is_none_or(Recording::rewind);
    let mut ended = call.as_mut().fail(failure, rewind);
    let progress = call.progress();
    match (&mut ended, status) {
        (Some(Ok(response)), _) => {
            let (attempts, stop) = (progress.call.attempts(), progress.stop);
            Outcome { attempts, stop }.attach(X::extensions(response));
        }
        // The response is gone, and this is the cause if the retry is never let through.
        (None, Some(status)) => {
            let discarded = io::Error::other(format!("the last response was {status}"));
            progress.last = Some(X::error(discarded));
        }
        _ => {}
    }
    ended
}

fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "no answer came in time")
}
