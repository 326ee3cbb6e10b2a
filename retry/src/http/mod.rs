//! What the HTTP adapters share: which requests are retried, and how to change that.
//!
//! [`Retry`] is both a reqwest middleware and a tower layer. With either, unless you say otherwise:
//!
//! | Result | Verdict |
//! | --- | --- |
//! | 1xx, 2xx, 3xx | success |
//! | 429 and 529; 413 or a transient status that asks for a wait | throttled |
//! | 408 and 425; 5xx, except 501, 505, 506, 508, 510 and 511 | transient |
//! | 409 to an `Idempotency-Key` whose earlier attempt may still be running | transient |
//! | a connection that is refused, reset or closed early; a failed name look-up | transient |
//! | a timeout | timed out |
//! | any other status or error, such as 404, a bad certificate or a redirect loop | permanent |
//!
//! A failure is retried only if the request is safe to repeat: its method is idempotent, it has an
//! `Idempotency-Key` header, or [`Overrides::idempotent`](crate::Overrides::idempotent) says so.
//! [`Retry::retry_refused`] adds any request that the server turned away.
//!
//! A server asks for a wait with `retry-after-ms`, `Retry-After`, or the reset of a rate limit that
//! has nothing remaining. That is a least wait, which callers are spread upward from.
//! `x-should-retry: false` forbids a retry, and `true` makes a permanent status transient.
//!
//! When retrying stops on a response, you get that response with its body unread, and [`Outcome`]
//! says why. If two of these adapters are stacked, the outer one retries and the inner one stands
//! aside.

// Each adapter uses its own part of this module.
#![cfg_attr(
    not(all(feature = "tower-05", feature = "reqwest-middleware-05")),
    allow(dead_code, unreachable_pub)
)]

pub(crate) mod buffered;
pub(crate) mod classify;
pub(crate) mod exchange;
pub(crate) mod fault;
pub(crate) mod grpc_timeout;
pub(crate) mod idle;
pub(crate) mod judge;
mod outcome;
mod peek;
mod rate_limit;
pub(crate) mod read_ahead;
pub(crate) mod replay;
mod retry_after;
mod seconds;
pub(crate) mod shelf;
pub(crate) mod signals;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub use classify::Reply;
use http::{HeaderName, StatusCode};
pub use idle::IdleTimeout;
pub use outcome::Outcome;

use self::read_ahead::ReadAhead;
use crate::driver::adapter::Sending;
use crate::{Policy, Verdict};

type Classifier = dyn Fn(&Reply<'_>) -> Option<Verdict> + Send + Sync;

/// Retries HTTP requests under a policy: a reqwest middleware and a tower layer.
///
/// ```
/// use http::{HeaderName, StatusCode};
/// use stormbreak::http::Retry;
/// use stormbreak::{Policy, Verdict};
///
/// let retry = Retry::new(Policy::default())
///     .attempt_header(HeaderName::from_static("x-attempt"))
///     // This API answers 409 while a lock is held.
///     .classify(|reply| (reply.status()? == StatusCode::CONFLICT).then(Verdict::transient));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Retry {
    policy: Policy,
    per_destination: bool,
    pub(crate) classifier: Option<Arc<Classifier>>,
    attempt_header: Option<HeaderName>,
    cooperates: bool,
    rate_limit_statuses: Vec<StatusCode>,
    pub(crate) retry_unsent: bool,
    retry_refused: bool,
    pub(crate) replay_limit: Option<usize>,
    pub(crate) read_ahead: ReadAhead,
}

impl Retry {
    /// Retries under `policy`. Keep a clone of it to change its settings or read its state.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            per_destination: true,
            classifier: None,
            attempt_header: None,
            cooperates: false,
            rate_limit_statuses: Vec::new(),
            retry_unsent: false,
            retry_refused: false,
            replay_limit: None,
            read_ahead: ReadAhead::default(),
        }
    }

    /// Judges replies your way. `None` leaves a reply to the [usual rules](self).
    ///
    /// A wait that the server asks for is still honoured, and a request that is not safe to repeat
    /// is still sent once. To judge by the body, add [`peek_body`](Self::peek_body).
    pub fn classify(
        mut self,
        classifier: impl Fn(&Reply<'_>) -> Option<Verdict> + Send + Sync + 'static,
    ) -> Self {
        self.classifier = Some(Arc::new(classifier));
        self
    }

    /// Lets the classifier see up to `bytes` of each response's body, as [`Reply::body`]. The caller
    /// still gets all of it.
    ///
    /// Of a 2xx stream of server-sent events or JSON lines it sees the first event, which the
    /// attempt waits for. Of any other body it sees what arrives within a second. A body that
    /// breaks off in that time is a broken connection.
    ///
    /// ```
    /// use stormbreak::Verdict;
    /// use stormbreak::http::Retry;
    ///
    /// let retry = Retry::default().peek_body(1024).classify(|reply| {
    ///     let spent = String::from_utf8_lossy(reply.body()).contains("insufficient_quota");
    ///     (reply.status()? == 429 && spent).then(Verdict::permanent)
    /// });
    /// ```
    pub fn peek_body(mut self, bytes: usize) -> Self {
        self.read_ahead.peek = Some(bytes);
        self
    }

    /// Takes `status` for a 429 whenever it asks for a wait, as some APIs' 403 does. Call it once
    /// for each such status.
    pub fn rate_limit_status(mut self, status: StatusCode) -> Self {
        self.rate_limit_statuses.push(status);
        self
    }

    /// Sends the attempt's number, from 1, in this header, so that a server can tell retries apart.
    pub fn attempt_header(mut self, name: HeaderName) -> Self {
        self.attempt_header = Some(name);
        self
    }

    /// Tells the server how long each attempt has, and whether it is a retry, for a `Shield` to use.
    ///
    /// It is off unless set, since that is nobody's business outside your own services.
    pub fn cooperate(mut self, cooperate: bool) -> Self {
        self.cooperates = cooperate;
        self
    }

    /// Whether each host and port has a budget and a gate of its own, as it does unless set.
    ///
    /// The policy keeps those of every host with a call under way, and of up to about 1,024 idle
    /// hosts, of which the ones used longest ago are forgotten first.
    /// With `false`, every request uses the policy's own.
    pub fn per_destination(mut self, separate: bool) -> Self {
        self.per_destination = separate;
        self
    }

    /// Retries any request, a `POST` too, whose connection or HTTP/2 stream was refused.
    ///
    /// Set it only if nothing below follows redirects. A refusal after a redirect looks the same,
    /// and by then the first server has acted. The ready reqwest client tells the two apart, and
    /// gRPC has no redirects, so neither needs this.
    pub fn retry_unsent(mut self, retry: bool) -> Self {
        self.retry_unsent = retry;
        self
    }

    /// Retries any request, a `POST` too, that the server turned away without acting on it.
    ///
    /// That is a 425, a 429 or a 529; a 413 or a [`rate_limit_status`](Self::rate_limit_status)
    /// that asks for a wait; and any response that your classifier calls
    /// [throttled](Verdict::throttled). It is not a timeout, a broken connection or another 5xx.
    ///
    /// A refusal after a redirect does not count, since the first server may have acted. The ready
    /// reqwest client sees every redirect, and the middleware those that lead to another URL. The
    /// layer sees none, so put a layer that follows them above it.
    pub fn retry_refused(mut self, retry: bool) -> Self {
        self.retry_refused = retry;
        self
    }

    /// Records up to `bytes` of a streamed request body as it is sent, so that it can be retried.
    /// A longer body is sent once.
    ///
    /// Unless set, reqwest retries any body that is in memory and no stream; tower retries a body
    /// whose length is known and at most 1 MiB; and tonic records 1 MiB.
    pub fn replay_limit(mut self, bytes: usize) -> Self {
        self.replay_limit = Some(bytes);
        self
    }

    /// Reads up to `bytes` of a 2xx response as part of the attempt, so that a body which breaks
    /// off or stalls is retried. A longer body is handed over whole, but past that point its
    /// failure is yours.
    ///
    /// Leave this off for responses that stream: none is returned until it ends or passes `bytes`.
    pub fn buffer_responses(mut self, bytes: usize) -> Self {
        self.read_ahead.buffer = Some(bytes);
        self
    }

    /// The state for a URL's authority, whose user name and password are left out of the key.
    #[inline]
    pub(crate) fn policy_for(&self, authority: &str) -> Cow<'_, Policy> {
        // With no early exit this compares many bytes at once, and hardly any URL names a user.
        let has_user = (authority.bytes()).fold(false, |found, byte| found | (byte == b'@'));
        let user_and_host = has_user.then(|| authority.rsplit_once('@')).flatten();
        let host = user_and_host.map_or(authority, |(_, host)| host);
        if self.per_destination && !host.is_empty() {
            self.policy.for_destination(host)
        } else {
            Cow::Borrowed(&self.policy)
        }
    }

    #[inline]
    pub(crate) fn announce(&self, headers: &mut http::HeaderMap, attempt: Sending) {
        if self.cooperates {
            signals::announce(headers, attempt);
        }
        if let Some(name) = &self.attempt_header {
            // A map too full for one more header goes without it.
            let _ = headers.try_insert(name, attempt.number.into());
        }
    }
}

impl From<Policy> for Retry {
    fn from(policy: Policy) -> Self {
        Self::new(policy)
    }
}

impl Default for Retry {
    /// Retries under a new default policy.
    fn default() -> Self {
        Self::new(Policy::default())
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
