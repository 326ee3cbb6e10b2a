//! Sending a streamed request body more than once.
//!
//! The body is recorded while the first attempt sends it rather than read ahead, so a slow or
//! endless stream delays nothing. A retry replays the record and then goes on with the stream.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

use crate::error::BoxError;

type Source = Pin<Box<dyn Body<Data = Bytes, Error = BoxError> + Send>>;

/// The call's hold on a request body. Empty bodies, the common case, keep no state.
#[derive(Clone)]
pub(crate) struct Recording(Option<Arc<Mutex<Tape>>>);

struct Tape {
    /// `None` once the stream has ended.
    source: Option<Source>,
    size: SizeHint,
    chunks: Vec<Bytes>,
    trailers: Option<HeaderMap>,
    /// Bytes that may still be recorded; `None` once the record is incomplete and was let go.
    room: Option<usize>,
    /// Only the body made for this take may read. A connection can outlive its attempt.
    take: u32,
    reader: Option<Waker>,
}

impl Recording {
    pub(crate) fn new<B>(body: B, limit: usize) -> Self
    where
        B: Body + Send + 'static,
        B::Error: Into<BoxError>,
    {
        if body.is_end_stream() {
            return Self(None);
        }
        let size = body.size_hint();
        Self(Some(Arc::new(Mutex::new(Tape {
            // A body known not to fit is repeatable only while none of it has been read.
            room: Some(if size.lower() > limit as u64 {
                0
            } else {
                limit
            }),
            source: Some(Box::pin(body.map_frame(into_bytes).map_err(Into::into))),
            size,
            chunks: Vec::new(),
            trailers: None,
            take: 0,
            reader: None,
        }))))
    }

    /// The body for the next attempt.
    pub(crate) fn body(&self) -> ReplayBody {
        ReplayBody {
            take: self.0.as_ref().map_or(0, |tape| lock(tape).take),
            tape: self.0.clone(),
            chunks_read: 0,
            bytes_read: 0,
            trailers_read: false,
        }
    }

    /// Whether everything sent so far was recorded.
    pub(crate) fn is_whole(&self) -> bool {
        self.0.as_ref().is_none_or(|tape| lock(tape).room.is_some())
    }

    /// Takes the stream away from the last attempt, unless the record is no longer whole.
    pub(crate) fn rewind(&self) -> bool {
        let Some(tape) = &self.0 else { return true };
        let mut tape = lock(tape);
        if tape.room.is_none() {
            return false;
        }
        tape.take = tape.take.wrapping_add(1);
        let reader = tape.reader.take();
        drop(tape);
        if let Some(reader) = reader {
            reader.wake();
        }
        true
    }
}

impl Tape {
    fn record(&mut self, frame: &Frame<Bytes>) {
        if let Some(chunk) = frame.data_ref().filter(|chunk| !chunk.is_empty()) {
            match self.room.and_then(|room| room.checked_sub(chunk.len())) {
                Some(room) => {
                    self.room = Some(room);
                    self.chunks.push(chunk.clone());
                }
                None => self.discard(),
            }
        } else if let Some(trailers) = frame.trailers_ref() {
            self.trailers = Some(trailers.clone());
        }
    }

    fn discard(&mut self) {
        self.room = None;
        self.chunks = Vec::new();
    }
}

fn lock(tape: &Mutex<Tape>) -> MutexGuard<'_, Tape> {
    tape.lock().unwrap_or_else(|poisoned| {
        // The stream panicked part way, so the record cannot be trusted.
        let mut tape = poisoned.into_inner();
        tape.discard();
        tape
    })
}

/// The request body that the HTTP layer hands to the service below it.
///
/// It yields the same bytes and trailers as the caller's body, on every attempt.
pub struct ReplayBody {
    tape: Option<Arc<Mutex<Tape>>>,
    take: u32,
    chunks_read: usize,
    bytes_read: u64,
    trailers_read: bool,
}

impl ReplayBody {
    fn next_recorded(&self, tape: &Tape) -> Option<Frame<Bytes>> {
        match (tape.chunks.get(self.chunks_read), &tape.trailers) {
            (Some(chunk), _) => Some(Frame::data(chunk.clone())),
            (None, Some(trailers)) if !self.trailers_read => {
                Some(Frame::trailers(trailers.clone()))
            }
            _ => None,
        }
    }
}

impl Body for ReplayBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        // Declared before the lock is taken, so that the waker it replaces is dropped after it.
        let mut waker = this.tape.is_some().then(|| cx.waker().clone());
        let Some(mut tape) = this.tape.as_deref().map(lock) else {
            return Poll::Ready(None);
        };
        if tape.take != this.take {
            return Poll::Ready(Some(Err("a retry took over this request body".into())));
        }
        let frame = if let Some(frame) = this.next_recorded(&tape) {
            frame
        } else {
            let Some(source) = &mut tape.source else {
                return Poll::Ready(None);
            };
            match source.as_mut().poll_frame(cx) {
                Poll::Pending => {
                    std::mem::swap(&mut tape.reader, &mut waker);
                    return Poll::Pending;
                }
                Poll::Ready(None) => {
                    let _ended = tape.source.take();
                    drop(tape);
                    return Poll::Ready(None);
                }
                Poll::Ready(Some(Err(error))) => {
                    tape.discard();
                    return Poll::Ready(Some(Err(error)));
                }
                Poll::Ready(Some(Ok(frame))) => {
                    tape.record(&frame);
                    frame
                }
            }
        };
        match frame.data_ref() {
            Some(chunk) => {
                this.chunks_read += usize::from(!chunk.is_empty());
                this.bytes_read += chunk.len() as u64;
            }
            None => this.trailers_read = true,
        }
        Poll::Ready(Some(Ok(frame)))
    }

    fn is_end_stream(&self) -> bool {
        self.tape.as_deref().map(lock).is_none_or(|tape| {
            tape.take == self.take
                && self.next_recorded(&tape).is_none()
                && tape.source.as_ref().is_none_or(Body::is_end_stream)
        })
    }

    fn size_hint(&self) -> SizeHint {
        let Some(tape) = self.tape.as_deref().map(lock) else {
            return SizeHint::with_exact(0);
        };
        let mut left = SizeHint::new();
        left.set_lower(tape.size.lower().saturating_sub(self.bytes_read));
        if let Some(upper) = tape.size.upper() {
            left.set_upper(upper.saturating_sub(self.bytes_read));
        }
        left
    }
}

/// An empty body, which layers that follow redirects ask for.
impl Default for ReplayBody {
    fn default() -> Self {
        Recording(None).body()
    }
}

impl fmt::Debug for ReplayBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayBody").finish_non_exhaustive()
    }
}

/// Copies nothing when the data is `Bytes` already.
pub(super) fn into_bytes(frame: Frame<impl Buf>) -> Frame<Bytes> {
    frame.map_data(|mut data| data.copy_to_bytes(data.remaining()))
}

#[cfg(test)]
mod tests {
    use futures_util::stream;
    use http_body_util::StreamBody;

    use super::*;

    fn recording(frames: Vec<Result<Frame<Bytes>, BoxError>>, limit: usize) -> Recording {
        Recording::new(StreamBody::new(stream::iter(frames)), limit)
    }

    fn data(text: &'static str) -> Result<Frame<Bytes>, BoxError> {
        Ok(Frame::data(Bytes::from(text)))
    }

    #[tokio::test]
    async fn a_retry_replays_what_was_read_and_goes_on_with_the_rest() {
        let trailers = HeaderMap::from_iter([(http::header::ETAG, 7.into())]);
        let last = Ok(Frame::trailers(trailers.clone()));
        let recording = recording(vec![data("ab"), data(""), data("cd"), last], 4);
        let mut first = recording.body();
        first.frame().await.unwrap().unwrap();

        for _ in 0..2 {
            assert!(recording.rewind());
            let sent = recording.body().collect().await.unwrap();
            assert_eq!(sent.trailers(), Some(&trailers));
            assert_eq!(sent.to_bytes(), "abcd");
        }
        assert!(!first.is_end_stream(), "a cut upload must not look whole");
        assert!(first.frame().await.unwrap().is_err());
    }

    #[tokio::test]
    async fn a_body_over_the_limit_is_sent_whole_once() {
        let recording = recording(vec![data("ab"), data("cd"), data("ef")], 3);
        let sent = recording.body().collect().await.unwrap();
        assert_eq!(sent.to_bytes(), "abcdef");
        assert!(!recording.is_whole());
        assert!(!recording.rewind());
    }

    #[tokio::test]
    async fn a_stream_that_failed_is_not_replayed_short() {
        let recording = recording(vec![data("ab"), Err("disk".into())], 64);
        assert!(recording.body().collect().await.is_err());
        assert!(!recording.rewind());
    }
}
