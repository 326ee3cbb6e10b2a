//! Judges a call by the end of its response, where gRPC puts the status of one that began well.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::runtime::Handle;
use tokio::time::{Sleep, sleep};

use super::{protocol, transport};
use crate::Verdict;
use crate::driver::late::LateVerdict;
use crate::error::BoxError;
use crate::http::buffered::BufferedBody;
use crate::http::classify;

/// A response that is still open after this long is a healthy stream. Its verdict cannot wait for
/// its end, which may be hours off, since a gate may be waiting to hear of a success.
const ESTABLISHED: Duration = Duration::from_secs(3);

pub(super) struct JudgedBody<B> {
    body: BufferedBody<B>,
    verdict: Option<Box<LateVerdict>>,
    has_message: bool,
    /// Set once it has to wait, or goes on past its first frames.
    established: Option<Pin<Box<Sleep>>>,
}

impl<B> JudgedBody<B> {
    pub(super) fn new(body: BufferedBody<B>, verdict: Option<Box<LateVerdict>>) -> Self {
        Self {
            body,
            verdict,
            has_message: false,
            established: None,
        }
    }

    fn judge(&mut self, verdict: Verdict, status: Option<u8>) {
        self.established = None;
        if let Some(late) = self.verdict.take() {
            late.give(verdict, status);
        }
    }

    fn goes_on(&mut self, cx: &mut Context<'_>) {
        // A stream may be read outside the runtime that made the call.
        if self.verdict.is_some() && Handle::try_current().is_ok() {
            let timer = (self.established).get_or_insert_with(|| Box::pin(sleep(ESTABLISHED)));
            if timer.as_mut().poll(cx).is_ready() {
                self.judge(Verdict::success(), None);
            }
        }
    }
}

impl<B> Drop for JudgedBody<B> {
    fn drop(&mut self) {
        if self.has_message {
            self.judge(Verdict::success(), None);
        } else if self.verdict.as_ref().is_some_and(|it| it.is_past_cutoff()) {
            self.judge(Verdict::timed_out(), None);
        }
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for JudgedBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let read = Pin::new(&mut self.body).poll_frame(cx).map_err(Into::into);
        // A response that ends with no status was cut short.
        let cut_short = Verdict::transient();
        match &read {
            Poll::Pending => self.goes_on(cx),
            Poll::Ready(Some(Ok(frame))) => match frame.trailers_ref() {
                Some(fields) => {
                    self.judge(
                        protocol::verdict(fields).unwrap_or(cut_short),
                        protocol::status(fields),
                    );
                }
                None if self.has_message => self.goes_on(cx),
                None => self.has_message = true,
            },
            Poll::Ready(Some(Err(error))) => {
                self.judge(classify::of_fault(transport::fault(&**error)), None);
            }
            Poll::Ready(None) => self.judge(cut_short, None),
        }
        read
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
