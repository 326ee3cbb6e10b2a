//! What a shield reads of a request, and writes into an answer, in HTTP's words and gRPC's.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};

use super::Rules;
use crate::endpoint;
use crate::guard::{Advice, Incoming};
use crate::http::{grpc_timeout, signals};

/// No caller waits longer than this.
const ABSURD: Duration = Duration::from_secs(24 * 60 * 60);

/// Headers that count a call's attempts, and what each says of a first one.
const COUNTERS: [(&str, u32); 3] = [
    (signals::RETRY, 0),
    ("grpc-previous-rpc-attempts", 0),
    ("x-envoy-attempt-count", 1),
];

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Http,
    Grpc,
}

impl Dialect {
    pub(super) fn of(request: &HeaderMap) -> Self {
        let media_type = request.get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        match media_type.and_then(|it| it.strip_prefix(b"application/grpc")) {
            Some([] | [b'+' | b';', ..]) => Self::Grpc,
            _ => Self::Http,
        }
    }
}

pub(super) fn read<B>(request: &Request<B>, rules: &Rules) -> Incoming {
    let (path, headers) = (request.uri().path(), request.headers());
    let is_retry = |&(name, first)| signals::number(headers, name).is_some_and(|it| it > first);
    Incoming {
        endpoint: endpoint::key(request.method().as_str(), path),
        time_left: rules.trusts_headers.then(|| time_left(headers)).flatten(),
        is_retry: rules.trusts_headers && COUNTERS.iter().any(is_retry),
        priority: rules.priority_of(path),
    }
}

fn time_left(headers: &HeaderMap) -> Option<Duration> {
    // To Envoy, 0 means no limit.
    let envoy =
        signals::millis(headers, "x-envoy-expected-rq-timeout-ms").filter(|it| !it.is_zero());
    let stated = [
        signals::millis(headers, signals::TIME_LEFT),
        grpc_timeout::parse(headers),
        envoy,
    ];
    stated
        .into_iter()
        .flatten()
        .filter(|left| *left < ABSURD)
        .min()
}

/// Whether the service is at fault. A gRPC call whose status is still to come has begun well.
pub(super) fn has_failed<B>(response: &Response<B>) -> bool {
    // UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL and UNAVAILABLE.
    matches!(
        signals::number(response.headers(), "grpc-status"),
        Some(2 | 4 | 8 | 13 | 14)
    ) || matches!(response.status().as_u16(), 408 | 429 | 500..)
}

pub(super) fn refusal<B: Default>(dialect: Dialect) -> Response<B> {
    let mut response = Response::new(B::default());
    match dialect {
        Dialect::Http => *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE,
        Dialect::Grpc => {
            for (name, value) in [
                (CONTENT_TYPE.as_str(), "application/grpc"),
                ("grpc-status", "14"),
                ("grpc-message", "overloaded"),
            ] {
                response
                    .headers_mut()
                    .insert(name, HeaderValue::from_static(value));
            }
        }
    }
    response
}

/// Writes `advice` into a failure, unless its handler has said whether to retry.
///
/// A wait that it already names is kept. That does not keep a retry from being forbidden, since a
/// handler that passes on the failure of its own call passes on that call's wait too.
pub(super) fn advised<B>(
    mut failure: Response<B>,
    advice: Advice,
    dialect: Dialect,
    rules: &Rules,
) -> Response<B> {
    const PUSHBACK: &str = "grpc-retry-pushback-ms";
    const SHOULD_RETRY: &str = "x-should-retry";
    let headers = failure.headers_mut();
    if rules.enforce && !rules.trusts_headers {
        headers.remove(signals::OVERLOADED);
    }
    let should_retry = headers.get(SHOULD_RETRY).map(|it| it == "true");
    if advice == Advice::None || should_retry == Some(true) {
        return failure;
    }
    let is_said = should_retry.is_some()
        || [PUSHBACK, "retry-after", "retry-after-ms"]
            .iter()
            .any(|name| headers.contains_key(*name));
    // A map too full for one more header goes without it.
    let mut say = |name: &'static str, value: HeaderValue| _ = headers.try_insert(name, value);
    match (advice, dialect) {
        (Advice::Later(_), _) if is_said => {}
        (Advice::Later(millis), Dialect::Http) => {
            say("retry-after", millis.div_ceil(1000).into());
            say("retry-after-ms", millis.into());
        }
        (Advice::Later(millis), Dialect::Grpc) => say(PUSHBACK, millis.into()),
        (_, Dialect::Http) => say(SHOULD_RETRY, HeaderValue::from_static("false")),
        (_, Dialect::Grpc) => say(PUSHBACK, HeaderValue::from(-1)),
    }
    if let Advice::Later(millis) = advice
        && rules.trusts_headers
        && !is_said
    {
        say(signals::OVERLOADED, millis.into());
    }
    if rules.tells_envoy {
        say("x-envoy-ratelimited", HeaderValue::from_static("true"));
    }
    failure
}
