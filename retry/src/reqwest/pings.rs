//! Getting away from an HTTP/2 connection that has gone silent.
//!
//! A timeout resets only its own stream, so the pool would hand the same connection to every retry.
//! reqwest has no way to discard one, but closes any that leaves a ping unanswered.

use std::time::Duration;

use reqwest::ClientBuilder;

/// Pings a connection that has a request open and has been silent for half of `attempt`, the
/// longest that an attempt may take.
///
/// The answer may take a whole `attempt`, since a connection slower than that is of no use. The
/// floors spare servers a flood of pings, and let a lost packet be sent again.
pub(super) fn enable(builder: ClientBuilder, attempt: Option<Duration>) -> ClientBuilder {
    let attempt = attempt.unwrap_or(Duration::MAX);
    let timeout = attempt.clamp(Duration::from_millis(500), Duration::from_secs(20));
    builder
        .http2_keep_alive_interval(timeout / 2)
        .http2_keep_alive_timeout(timeout)
}
