//! What a request, a response or an error says of itself.

use std::error::Error;
use std::fmt;

use http::{Extensions, HeaderMap, Method, StatusCode};

use super::fault::Fault;
use super::{peek, retry_after};
use crate::Verdict;
use crate::verdict::Outcome;

/// What came of one attempt: the head of a response, or an error. See
/// [`Retry::classify`](super::Retry::classify).
#[derive(Clone, Copy)]
pub struct Reply<'a> {
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    pub(crate) result: Result<Head<'a>, &'a (dyn Error + 'static)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub(crate) status: StatusCode,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) extensions: &'a Extensions,
}

impl Reply<'_> {
    /// The request's method.
    pub fn method(&self) -> &Method {
        self.method
    }

    /// The request's path, without its query.
    pub fn path(&self) -> &str {
        self.path
    }

    /// The response's status, if there was a response.
    pub fn status(&self) -> Option<StatusCode> {
        self.result.ok().map(|head| head.status)
    }

    /// The response's headers, if there was a response.
    pub fn headers(&self) -> Option<&HeaderMap> {
        self.result.ok().map(|head| head.headers)
    }

    /// The start of the response's body, as far as [`Retry::peek_body`](super::Retry::peek_body)
    /// read it. It is empty without that, or if there was no response.
    pub fn body(&self) -> &[u8] {
        self.result.map_or(&[], |head| peek::start(head.extensions))
    }

    /// The error, if there was no response. For an attempt that was cut off, it is a
    /// [`std::io::Error`] of the kind `TimedOut`.
    pub fn error(&self) -> Option<&(dyn Error + 'static)> {
        self.result.err()
    }
}

/// Leaves out the headers and the error's text, which can hold secrets.
impl fmt::Debug for Reply<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("method", self.method)
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}

#[inline]
pub(crate) fn of_status(status: StatusCode) -> Verdict {
    match status.as_u16() {
        ..400 => Verdict::success(),
        408 | 425 => Verdict::transient(),
        429 | 529 => Verdict::throttled(),
        501 | 505 | 506 | 508 | 510 | 511 => Verdict::permanent(),
        500..600 => Verdict::transient(),
        _ => Verdict::permanent(),
    }
}

/// Whether the status says that the server did not act. A 503 or a 408 does not: a proxy also gives
/// those for a request that it has passed on.
pub(super) fn is_refusal(status: StatusCode) -> bool {
    matches!(status.as_u16(), 425 | 429 | 529)
}

/// Whether the status may come from a proxy that gave up on a server which is still at work.
pub(super) fn leaves_work_running(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 502..)
}

/// Whether a status that is otherwise final says when to come back. `statuses` are the user's.
pub(super) fn is_rate_limit(head: Head<'_>, statuses: &[StatusCode]) -> bool {
    if statuses.contains(&head.status) {
        return retry_after::asked(head.headers).is_some();
    }
    // RFC 9110, section 15.5.14: the header marks the condition as temporary.
    head.status == StatusCode::PAYLOAD_TOO_LARGE && retry_after::stated(head.headers).is_some()
}

/// Follows a server that says outright whether a retry can help. Its yes is no promise that it did
/// not act.
pub(super) fn as_advised(usual: Verdict, head: Head<'_>) -> Verdict {
    let names = ["x-should-retry", "stripe-should-retry"];
    let advice = names.into_iter().find_map(|name| head.headers.get(name));
    let says = |word: &[u8]| advice.is_some_and(|said| said.as_bytes().eq_ignore_ascii_case(word));
    if says(b"false") {
        usual.not_repeatable()
    } else if says(b"true") && usual.outcome == Outcome::Permanent {
        Verdict::transient()
    } else {
        usual
    }
}

pub(crate) fn of_fault(fault: Fault) -> Verdict {
    match fault {
        Fault::Unsent | Fault::Broken => Verdict::transient(),
        Fault::TimedOut => Verdict::timed_out(),
        Fault::Permanent => Verdict::permanent(),
    }
}

/// Whether a write may have failed only because its twin has done the work, as when a `DELETE`
/// finds nothing.
pub(crate) fn may_follow_a_write(method: &Method, status: Option<u16>) -> bool {
    // gRPC's failures come with 200.
    matches!(status, Some(200 | 404 | 409 | 410 | 412)) && !method.is_safe()
}

/// Whether the request itself says that doing its work twice is harmless.
#[inline]
pub(crate) fn is_idempotent(method: &Method, headers: &HeaderMap) -> bool {
    method.is_idempotent() || has_idempotency_key(headers)
}

pub(super) fn has_idempotency_key(headers: &HeaderMap) -> bool {
    let key = headers.get("idempotency-key");
    key.is_some_and(|key| !key.is_empty())
}
