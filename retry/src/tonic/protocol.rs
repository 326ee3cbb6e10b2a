//! How gRPC spells statuses, waits and deadlines.

use std::time::Duration;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::SizeHint;
use tonic::Code;

use crate::Verdict;
use crate::driver::adapter::Sending;
use crate::driver::clock::tokio_now;
use crate::error::BoxError;
use crate::http::classify::{self, Head};
use crate::http::fault::Fault;
use crate::http::{Reply, grpc_timeout};
use crate::tower::ReplayBody;
use crate::tower::http::{DEFAULT_REPLAY_LIMIT, Protocol};

pub(super) struct Grpc;

impl Protocol for Grpc {
    const NEVER_REDIRECTS: bool = true;
    const ENDS_WITH_STATUS: bool = true;
    type Body = tonic::body::Body;

    fn body(body: ReplayBody) -> Self::Body {
        tonic::body::Body::new(body)
    }

    fn replay_limit(_: &SizeHint) -> usize {
        DEFAULT_REPLAY_LIMIT
    }

    fn deadline(headers: &HeaderMap) -> Option<Duration> {
        grpc_timeout::parse(headers)
    }

    fn announce(headers: &mut HeaderMap, attempt: Sending) {
        // A map too full for one more header goes without it.
        if attempt.number > 1 {
            let _ = headers.try_insert("grpc-previous-rpc-attempts", (attempt.number - 1).into());
        }
        if let Some(left) = attempt
            .cutoff
            .and_then(|at| grpc_timeout::spell(at.since(tokio_now())))
        {
            let _ = headers.try_insert(grpc_timeout::HEADER, left);
        }
    }

    fn status(fields: &HeaderMap) -> Option<u8> {
        status(fields)
    }

    fn of_response(head: Head<'_>, trailers: Option<&HeaderMap>) -> Verdict {
        verdict(trailers.unwrap_or(head.headers)).unwrap_or_else(|| match head.status {
            StatusCode::OK => Verdict::success(),
            status if is_unavailable(status) => classify::of_status(status),
            _ => Verdict::permanent(),
        })
    }

    fn of_error(error: &BoxError) -> Fault {
        super::transport::fault(&**error)
    }

    fn was_dequeued(error: &BoxError) -> bool {
        super::transport::was_dequeued(&**error)
    }

    /// A server that answered has said what became of the call, unless it ran out of time.
    fn is_repeatable(request: &Parts, reply: &Reply<'_>, usual: Verdict) -> bool {
        let answered = reply.status().is_some() && !usual.is_timeout();
        answered || classify::is_idempotent(&request.method, &request.headers)
    }
}

/// What the status in these headers or trailers means, if they have one.
pub(super) fn verdict(fields: &HeaderMap) -> Option<Verdict> {
    // `Some(None)` is the server's way to forbid a retry.
    let pushback = fields
        .get("grpc-retry-pushback-ms")
        .map(|value| value.to_str().ok()?.parse().ok().map(Duration::from_millis));
    Some(match (code(fields)?, pushback) {
        (Code::Ok, _) => Verdict::success(),
        (Code::Unavailable, None) => Verdict::transient(),
        (Code::Unavailable | Code::ResourceExhausted, Some(Some(wait))) => {
            Verdict::throttled().retry_after(wait)
        }
        (Code::Unavailable | Code::ResourceExhausted, _) => Verdict::throttled().not_repeatable(),
        (Code::DeadlineExceeded, _) => Verdict::timed_out(),
        _ => Verdict::permanent(),
    })
}

pub(super) fn status(fields: &HeaderMap) -> Option<u8> {
    code(fields).map(|code| code as u8)
}

pub(super) fn code(fields: &HeaderMap) -> Option<Code> {
    let code = Code::from_bytes(fields.get("grpc-status")?.as_bytes());
    // A tonic server reports its own timeout, and the end of `grpc-timeout`, as a cancellation.
    let expired = |message: &HeaderValue| message == "Timeout%20expired";
    Some(match code {
        Code::Cancelled if fields.get("grpc-message").is_some_and(expired) => {
            Code::DeadlineExceeded
        }
        code => code,
    })
}

/// The statuses that gRPC reads as `UNAVAILABLE` when a proxy answers in a server's place.
pub(super) fn is_unavailable(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 502..=504)
}
