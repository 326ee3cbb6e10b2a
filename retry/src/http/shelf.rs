//! Keeps the response of a deferred call, which may yet end with it.

use std::pin::pin;
use std::task::{Context, Poll};

use http::Response;
use http_body::Body;

use super::buffered::BufferedBody;

/// More than a refusal has to say. The rest of a longer body stays unread.
const MOST_READ: usize = 16 << 10;

pub(crate) struct Shelf<B>(Option<Box<Response<BufferedBody<B>>>>);

impl<B: Body> Shelf<B> {
    pub(crate) const EMPTY: Self = Self(None);

    pub(crate) fn put(&mut self, response: Option<Response<BufferedBody<B>>>) {
        self.0 = response.map(Box::new);
    }

    pub(crate) fn take(&mut self) -> Option<Response<BufferedBody<B>>> {
        self.0.take().map(|response| *response)
    }

    /// Reads the body, so that its connection is free while the call waits. A response whose body
    /// breaks off is let go.
    #[inline]
    pub(crate) fn read(&mut self, cx: &mut Context<'_>) {
        self.0.take_if(|response| {
            let reading = pin!(response.body_mut().fill(MOST_READ));
            matches!(reading.poll(cx), Poll::Ready(Err(_)))
        });
    }
}
