//! Which part of a response belongs to its attempt.

use http::Response;
use http_body::Body;

use super::buffered::BufferedBody;
use super::peek;

/// How much of a response to read as part of its attempt.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReadAhead {
    /// The bytes that the classifier may see.
    pub(super) peek: Option<usize>,
    /// The bytes of a 2xx that must arrive for it to count.
    pub(super) buffer: Option<usize>,
}

impl ReadAhead {
    #[inline]
    pub(crate) fn is_on(self) -> bool {
        self.peek.is_some() || self.buffer.is_some()
    }

    pub(crate) async fn read<B: Body>(
        self,
        response: &mut Response<BufferedBody<B>>,
    ) -> Result<(), B::Error> {
        if let Some(limit) = self.peek {
            // Boxed, so that calls which do not peek do not carry its timer.
            Box::pin(peek::read(response, limit)).await?;
        }
        match self.buffer {
            Some(limit) if response.status().is_success() => response.body_mut().fill(limit).await,
            _ => Ok(()),
        }
    }
}
