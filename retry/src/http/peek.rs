//! Reading the start of a response's body, for a classifier to see.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Extensions, HeaderMap, Response};
use http_body::Body;

use super::buffered::BufferedBody;

/// How long a body may keep its head from being judged. The first event of a stream has no such
/// limit, since a healthy one can be long in coming.
const PATIENCE: Duration = Duration::from_secs(1);

/// What was read, which travels with its response as an extension.
#[derive(Clone)]
struct Start(Bytes);

/// What [`read`] saw of the response that has these extensions.
pub(super) fn start(extensions: &Extensions) -> &[u8] {
    extensions.get::<Start>().map_or(&[], |start| &start.0)
}

/// Copies at most `limit` bytes from the start of the body, which keeps all of its own.
pub(super) async fn read<B: Body>(
    response: &mut Response<BufferedBody<B>>,
    limit: usize,
) -> Result<(), B::Error> {
    let mut framing = Framing::of(response.headers());
    let is_stream = response.status().is_success() && !matches!(framing, Framing::Whole);
    let mut start = Vec::new();
    let body = response.body_mut();
    let reading = async {
        while start.len() < limit
            && let Some(chunk) = body.read_ahead().await?
        {
            let seen = start.len();
            start.extend_from_slice(&chunk[..chunk.len().min(limit - seen)]);
            // Later events are left out, or the verdict would depend on how packets arrived.
            if let Some(last) = (seen..start.len()).find(|&at| framing.ends_at(&start, at)) {
                start.truncate(last + 1);
                break;
            }
        }
        Ok(())
    };
    if is_stream {
        reading.await?;
    } else if let Ok(read) = tokio::time::timeout(PATIENCE, reading).await {
        read?;
    }
    response.extensions_mut().insert(Start(start.into()));
    Ok(())
}

/// How a body is divided into events.
enum Framing {
    Whole,
    /// One to a line.
    Lines {
        has_data: bool,
    },
    /// Server-sent events. A blank line ends one, unless it has no data, as with a keep-alive.
    Events {
        line_start: usize,
        has_data: bool,
    },
}

impl Framing {
    fn of(headers: &HeaderMap) -> Self {
        let value = headers.get(CONTENT_TYPE).and_then(|v| v.to_str().ok());
        let media_type = value.and_then(|value| value.split(';').next());
        match &*media_type.unwrap_or_default().trim().to_ascii_lowercase() {
            "text/event-stream" => Self::Events {
                line_start: 0,
                has_data: false,
            },
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" => {
                Self::Lines { has_data: false }
            }
            _ => Self::Whole,
        }
    }

    /// Whether the byte at `at` ends the first event. It must be asked of each byte in turn.
    fn ends_at(&mut self, body: &[u8], at: usize) -> bool {
        match self {
            Self::Lines { has_data } => {
                *has_data |= !body[at].is_ascii_whitespace();
                *has_data && body[at] == b'\n'
            }
            Self::Events {
                line_start,
                has_data,
            } if matches!(body[at], b'\r' | b'\n') => {
                let line = &body[std::mem::replace(line_start, at + 1)..at];
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
                *has_data |= line == b"data" || line.starts_with(b"data:");
                *has_data && line.is_empty() && !body[..=at].ends_with(b"\r\n")
            }
            _ => false,
        }
    }
}
