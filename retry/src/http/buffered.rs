//! Reading a response before it is judged, so that its body has a say in the verdict.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::replay::into_bytes;

/// The response body that the HTTP layer returns: what was read ahead, if anything, then the rest.
pub struct BufferedBody<B> {
    frames: VecDeque<Frame<Bytes>>,
    /// The data bytes in `frames`.
    bytes: u64,
    rest: Option<Pin<Box<B>>>,
}

impl<B: Body> BufferedBody<B> {
    pub(crate) fn new(body: B) -> Self {
        Self {
            frames: VecDeque::new(),
            bytes: 0,
            rest: (!body.is_end_stream()).then(|| Box::pin(body)),
        }
    }

    /// Reads until the body ends or is known to be longer than `limit`.
    pub(super) async fn fill(&mut self, limit: usize) -> Result<(), B::Error> {
        while let Some(rest) = &self.rest
            && self.bytes.saturating_add(rest.size_hint().lower()) <= limit as u64
        {
            self.read_ahead().await?;
        }
        Ok(())
    }

    /// Reads one more frame and keeps it. Gives its data, or `None` at the end of the body.
    pub(crate) async fn read_ahead(&mut self) -> Result<Option<Bytes>, B::Error> {
        let Some(rest) = &mut self.rest else {
            return Ok(None);
        };
        let next = poll_fn(|cx| rest.as_mut().poll_frame(cx).map_ok(into_bytes));
        let Some(frame) = next.await.transpose()? else {
            self.rest = None;
            return Ok(None);
        };
        let data = frame.data_ref().cloned().unwrap_or_default();
        self.bytes += data.len() as u64;
        if !data.is_empty() || frame.is_trailers() {
            self.frames.push_back(frame);
        }
        Ok(Some(data))
    }

    /// The trailers, if they were read ahead.
    pub(crate) fn trailers(&self) -> Option<&http::HeaderMap> {
        self.frames.back()?.trailers_ref()
    }
}

impl<B: Body> Body for BufferedBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if let Some(frame) = self.frames.pop_front() {
            self.bytes -= frame.data_ref().map_or(0, Bytes::len) as u64;
            return Poll::Ready(Some(Ok(frame)));
        }
        match &mut self.rest {
            Some(rest) => rest.as_mut().poll_frame(cx).map_ok(into_bytes),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.frames.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let Some(rest) = self.rest.as_ref().map(Body::size_hint) else {
            return SizeHint::with_exact(self.bytes);
        };
        let mut hint = SizeHint::new();
        hint.set_lower(rest.lower().saturating_add(self.bytes));
        if let Some(upper) = rest.upper() {
            hint.set_upper(upper.saturating_add(self.bytes));
        }
        hint
    }
}

impl<B> fmt::Debug for BufferedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferedBody").finish_non_exhaustive()
    }
}
