//! What a response or an error means, and whether its request may be sent again.

use std::error::Error;
use std::fmt;
use std::time::SystemTime;

use http::{HeaderMap, Method, StatusCode};

use super::fault::Fault;
use super::retry_after;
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

pub(super) fn with_retry_after(mut verdict: Verdict, headers: &HeaderMap) -> Verdict {
    let asked = retry_after::parse(headers, SystemTime::now).filter(|wait| !wait.is_zero());
    if asked.is_some() {
        verdict.outcome = Outcome::Throttled;
        verdict.retry_after = verdict.retry_after.or(asked);
    }
    verdict
}

#[inline]
pub(crate) fn of_status(status: StatusCode) -> Verdict {
    match status.as_u16() {
        ..400 => Verdict::success(),
        429 => Verdict::throttled(),
        501 | 505 | 506 | 508 | 510 | 511 => Verdict::permanent(),
        500..600 => Verdict::transient(),
        _ => Verdict::permanent(),
    }
}

pub(crate) fn of_fault(fault: Fault) -> Verdict {
    match fault {
        Fault::Unsent | Fault::Broken => Verdict::transient(),
        Fault::TimedOut => Verdict::timed_out(),
        Fault::Permanent => Verdict::permanent(),
    }
}

/// Whether the request itself says that doing its work twice is harmless.
#[inline]
pub(crate) fn is_idempotent(method: &Method, headers: &HeaderMap) -> bool {
    method.is_idempotent()
        || headers
            .get("idempotency-key")
            .is_some_and(|key| !key.is_empty())
}
