//! What the HTTP adapters do alike before and between attempts.

use std::io;
use std::time::Duration;

use http::{Extensions, Method, StatusCode};

use super::replay::Recording;
use crate::call::CallOptions;
use crate::driver::progress::Failure;
use crate::endpoint;
use crate::{Overrides, Policy};

/// What sets a request's call apart. `deadline` is one that the protocol carries, and of that and
/// an override the shorter holds.
#[inline]
pub(crate) fn options(
    policy: &Policy,
    (method, path): (&Method, &str),
    deadline: Option<Duration>,
    overrides: Option<&Overrides>,
) -> CallOptions {
    let mut options = overrides.map_or_else(CallOptions::default, |chosen| chosen.options);
    let wants_route = policy.shared.gate.is_on() || policy.shared.hedge.is_on();
    if wants_route || deadline.is_some() || overrides.is_some() {
        options
            .endpoint
            .get_or_insert_with(|| endpoint::key(method.as_str(), path));
        options.deadline = options.deadline.into_iter().chain(deadline).min();
        options = overrides.map_or(options, |chosen| chosen.shorten(options, policy));
    }
    options
}

/// What the caller has said of repeating a request, if anything.
pub(crate) fn idempotent(extensions: &Extensions) -> Option<bool> {
    extensions.get::<Overrides>()?.idempotent
}

/// An idempotency key is not enough for a hedge, which its server would only answer with 409.
pub(crate) fn may_run_twice_at_once(method: &Method, extensions: &Extensions) -> bool {
    idempotent(extensions).unwrap_or_else(|| method.is_idempotent())
}

/// The error of an attempt that was cut off.
pub(crate) fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "no answer came in time")
}

/// Takes the request's stream back for a retry, if it has one and all of it was recorded.
///
/// The response makes way for an error, which is the cause if the retry is never let through.
pub(crate) fn rewind<T, E>(
    stream: Option<&Recording>,
    failure: &mut Failure<T, E>,
    error: impl FnOnce(io::Error) -> E,
) -> bool {
    let rewound = stream.is_none_or(Recording::rewind);
    if rewound && let Some(Ok(status)) = failure.status.http.map(StatusCode::from_u16) {
        let discarded = io::Error::other(match failure.status.grpc {
            Some(code) => format!("the last response had the gRPC status {code}"),
            None => format!("the last response was {status}"),
        });
        failure.result = Some(Err(error(discarded)));
    }
    rewound
}
