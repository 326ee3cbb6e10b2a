//! The loop that every HTTP adapter runs.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};

use http::{Extensions, StatusCode};

use super::Outcome;
use super::replay::Recording;
use crate::call::CallOptions;
use crate::driver::paced::Paced;
use crate::driver::progress::{Ended, Progress};
use crate::{Error, Overrides, Policy, Verdict};

/// One request, with the means to send it.
pub(crate) trait Exchange: Send {
    type Response: Send;
    type Error: Send;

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
}

#[inline]
pub(crate) fn begin<E>(
    policy: Policy,
    options: CallOptions,
    overrides: Option<&Overrides>,
) -> Paced<Policy, E> {
    let options = overrides.map_or(options, |overrides| overrides.over(options));
    let mut progress = Progress::with_options(policy, options);
    if let Some(overrides) = overrides {
        progress.listen(overrides);
    }
    Paced::new(progress)
}

/// Borrows both, so that a caller's future holds each only once.
pub(crate) async fn run<X: Exchange>(
    exchange: &mut X,
    mut paced: Pin<&mut Paced<Policy, X::Error>>,
) -> Result<X::Response, Error<X::Error>> {
    loop {
        poll_fn(|cx| {
            let admitted = paced.as_mut().poll_admit(cx);
            if admitted.is_pending() {
                exchange.release();
            }
            admitted
        })
        .await?;
        let attempts = paced.progress.call.attempts();
        let result = {
            let mut sending = pin!(exchange.send(attempts));
            poll_fn(|cx| paced.as_mut().or_cutoff(sending.as_mut().poll(cx), cx)).await
        };
        let result = result.unwrap_or_else(|| Err(X::error(cut_off())));
        let mut verdict = exchange.judge(&result);
        let recording = exchange.recording();
        verdict.repeatable &= recording.is_none_or(Recording::is_whole);
        let status = result.as_ref().ok().map(X::status);
        let ended = Ended {
            result: Some(result),
            verdict,
            status: status.map(|status| status.as_u16()),
        };
        let rewind = || recording.is_none_or(Recording::rewind);
        if let Some(result) = paced.as_mut().settle(ended, rewind) {
            let mut response = result?;
            let stop = paced.progress.stop;
            Outcome { attempts, stop }.attach(X::extensions(&mut response));
            return Ok(response);
        }
        if let Some(status) = status {
            // The response is gone, and this is the cause if the retry is never let through.
            let discarded = io::Error::other(format!("the last response was {status}"));
            paced.as_mut().progress_mut().last = Some(X::error(discarded));
        }
    }
}

fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "no answer came in time")
}
