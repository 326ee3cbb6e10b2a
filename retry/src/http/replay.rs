//! Sending a streamed request body more than once.
//!
//! The body is recorded while the first attempt sends it rather than read ahead, so a slow or
//! endless stream delays nothing. A retry replays the record and then goes on with the stream.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

use crate::error::BoxError;
use crate::sync::lock;

type Read = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

const TAKEN_OVER: &str = "a retry took over this request body";

/// The caller's own body.
enum Source {
    Idle(Pin<Box<dyn Body<Data = Bytes, Error = BoxError> + Send>>),
    /// Out of the tape while it is polled, since it may wake and drop wakers.
    Lent,
    Ended,
    Failed,
}

impl Source {
    fn has_ended(&self) -> bool {
        match self {
            Self::Idle(stream) => stream.is_end_stream(),
            Self::Ended => true,
            Self::Lent | Self::Failed => false,
        }
    }
}

/// The call's hold on a request body. Empty bodies, the common case, keep no state.
#[derive(Clone)]
pub(crate) struct Recording(Option<Arc<Mutex<Tape>>>);

struct Tape {
    source: Source,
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
            source: Source::Idle(Box::pin(body.map_frame(into_bytes).map_err(Into::into))),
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

    /// Whether all of the body was recorded, so that attempts can replay it side by side.
    pub(crate) fn is_complete(&self) -> bool {
        self.0
            .as_deref()
            .map(lock)
            .is_none_or(|tape| tape.room.is_some() && tape.source.has_ended())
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

// These give back the chunks that they let go, to be dropped after the lock: a chunk's owner may
// hold a permit, which wakes a waker.
impl Tape {
    fn record(&mut self, frame: &Frame<Bytes>, rewound: bool) -> Vec<Bytes> {
        if let Some(chunk) = frame.data_ref().filter(|chunk| !chunk.is_empty()) {
            match self.room.and_then(|room| room.checked_sub(chunk.len())) {
                Some(room) => self.room = Some(room),
                // A retry has been promised the whole record, so it gets one chunk over the limit.
                None if rewound => {}
                None => return self.discard(),
            }
            self.chunks.push(chunk.clone());
        } else if let Some(trailers) = frame.trailers_ref() {
            self.trailers = Some(trailers.clone());
        }
        Vec::new()
    }

    fn discard(&mut self) -> Vec<Bytes> {
        // Trailers would tell a retry that is part way through that its body was whole.
        (self.room, self.trailers) = (None, None);
        std::mem::take(&mut self.chunks)
    }
}

/// Marks the stream as failed if it is never given back: after an error or a panic.
struct Loan<'a>(&'a Mutex<Tape>);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut tape = lock(self.0);
        tape.source = Source::Failed;
        let _chunks = tape.discard();
        drop(tape);
    }
}

/// Reads on past the end of the record, with the lock let go.
fn read_on(shared: &Mutex<Tape>, mut tape: MutexGuard<'_, Tape>, cx: &mut Context<'_>) -> Read {
    let take = tape.take;
    let mut stream = match std::mem::replace(&mut tape.source, Source::Lent) {
        Source::Idle(stream) => stream,
        // The last attempt gives it back as soon as its poll returns, and a poll must not block.
        Source::Lent => {
            drop(tape);
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        over => {
            let failed = matches!(over, Source::Failed);
            tape.source = over;
            return Poll::Ready(failed.then(|| Err("the request body failed".into())));
        }
    };
    drop(tape);
    let loan = Loan(shared);
    let read = stream.as_mut().poll_frame(cx)?;
    // Declared before the lock is taken, so that what they come to hold is dropped after it.
    let _chunks;
    let mut waker = read.is_pending().then(|| cx.waker().clone());
    std::mem::forget(loan);
    let mut tape = lock(shared);
    let rewound = tape.take != take;
    tape.source = match &read {
        Poll::Ready(None) => Source::Ended,
        Poll::Ready(Some(frame)) => {
            _chunks = tape.record(frame, rewound);
            Source::Idle(stream)
        }
        Poll::Pending => Source::Idle(stream),
    };
    if rewound {
        return Poll::Ready(Some(Err(TAKEN_OVER.into())));
    }
    std::mem::swap(&mut tape.reader, &mut waker);
    read.map(|frame| frame.map(Ok))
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

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Read {
        let this = self.get_mut();
        let Some(shared) = this.tape.as_deref() else {
            return Poll::Ready(None);
        };
        let tape = lock(shared);
        if tape.take != this.take {
            return Poll::Ready(Some(Err(TAKEN_OVER.into())));
        }
        let frame = match this.next_recorded(&tape) {
            Some(frame) => frame,
            None => match ready!(read_on(shared, tape, cx)) {
                Some(Ok(frame)) => frame,
                end => return Poll::Ready(end),
            },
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
            tape.take == self.take && self.next_recorded(&tape).is_none() && tape.source.has_ended()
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
    async fn a_retry_that_takes_over_in_the_middle_of_a_read_loses_nothing() {
        let handle = Arc::new(std::sync::OnceLock::<Recording>::new());
        let seen = Arc::clone(&handle);
        let frames = ["ab", "cdef", "gh"].into_iter().map(move |text| {
            let recording = seen.get().unwrap();
            let tape = recording.0.as_ref().unwrap();
            assert!(tape.try_lock().is_ok(), "the stream may wake any waker");
            assert!(text != "cdef" || recording.rewind());
            data(text)
        });
        let body = StreamBody::new(stream::iter(frames));
        let recording = handle.get_or_init(|| Recording::new(body, 3));
        assert!(recording.body().collect().await.is_err());
        let sent = recording.body().collect().await.unwrap();
        assert_eq!(sent.to_bytes(), "abcdefgh");
    }

    #[tokio::test]
    async fn a_retry_whose_stream_fails_under_it_does_not_look_whole() {
        let trailers = Ok(Frame::trailers(HeaderMap::new()));
        let recording = recording(vec![data("ab"), data("cd"), trailers], 64);
        recording.body().collect().await.unwrap();
        assert!(recording.rewind());
        let mut retry = recording.body();
        retry.frame().await.unwrap().unwrap();
        // As when the last attempt's poll ends in an error or a panic.
        drop(Loan(recording.0.as_ref().unwrap()));
        assert!(retry.frame().await.unwrap().is_err());
    }

    #[tokio::test]
    async fn a_stream_that_failed_is_not_replayed_short() {
        let recording = recording(vec![data("ab"), Err("disk".into())], 64);
        assert!(recording.body().collect().await.is_err());
        assert!(!recording.rewind());
    }
}
