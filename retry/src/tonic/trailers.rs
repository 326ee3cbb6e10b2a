//! Judges a call by the end of its response, where gRPC puts the status of one that began well.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::{protocol, transport};
use crate::Verdict;
use crate::driver::late::LateVerdict;
use crate::error::BoxError;
use crate::http::buffered::BufferedBody;
use crate::http::classify;

pub(super) struct JudgedBody<B> {
    pub(super) body: BufferedBody<B>,
    pub(super) verdict: Option<Box<LateVerdict>>,
}

impl<B: Body<Error: Into<BoxError>>> Body for JudgedBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let read = ready!(Pin::new(&mut self.body).poll_frame(cx).map_err(Into::into));
        let (verdict, code) = match &read {
            Some(Ok(frame)) => match frame.trailers_ref() {
                Some(trailers) => (protocol::verdict(trailers), protocol::status(trailers)),
                None => return Poll::Ready(read),
            },
            Some(Err(error)) => (Some(classify::of_fault(transport::fault(&**error))), None),
            None => (None, None),
        };
        if let Some(late) = self.verdict.take() {
            // A response that ends with no status was cut short.
            late.give(verdict.unwrap_or(Verdict::transient()), code);
        }
        Poll::Ready(read)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
