//! What a shield reads of a request, and writes into an answer, in HTTP's words and gRPC's.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};

use super::Rules;
use crate::endpoint;
use crate::guard::{Advice, Ending, Incoming};
use crate::http::{grpc_timeout, signals};

/// No caller waits longer than this.
const ABSURD: Duration = Duration::from_secs(24 * 60 * 60);

const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
const GRPC_ATTEMPTS: &str = "grpc-previous-rpc-attempts";
const ENVOY_ATTEMPT: &str = "x-envoy-attempt-count";
const ENVOY_TIME_LEFT: &str = "x-envoy-expected-rq-timeout-ms";

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Http,
    Grpc,
}

/// One pass over the few headers that a request has costs less than looking each of ours up.
pub(super) fn read<B>(request: &Request<B>, rules: &Rules) -> (Incoming, Dialect) {
    let (mut time_left, mut is_retry, mut dialect) = (ABSURD, false, Dialect::Http);
    let mut shorten =
        |stated: Option<Duration>| time_left = time_left.min(stated.unwrap_or(ABSURD));
    for (name, value) in request.headers() {
        match name.as_str() {
            "content-type" if is_grpc(value) => dialect = Dialect::Grpc,
            _ if !rules.trusts_headers => {}
            signals::TIME_LEFT => shorten(signals::duration(value)),
            grpc_timeout::HEADER => shorten(grpc_timeout::duration(value)),
            // To Envoy, 0 means no limit.
            ENVOY_TIME_LEFT => {
                shorten(signals::duration(value).filter(|it| !it.is_zero()));
            }
            signals::RETRY | GRPC_ATTEMPTS => is_retry |= signals::number(value) > Some(0),
            ENVOY_ATTEMPT => is_retry |= signals::number(value) > Some(1),
            _ => {}
        }
    }
    let path = request.uri().path();
    let incoming = Incoming {
        endpoint: endpoint::key(request.method().as_str(), path),
        time_left: (time_left < ABSURD).then_some(time_left),
        is_retry,
        priority: rules.priority_of(path),
    };
    (incoming, dialect)
}

/// So that a handler which passes headers on does not vouch for a stranger's.
pub(super) fn remove_claims(headers: &mut HeaderMap) {
    let deadlines = [signals::TIME_LEFT, grpc_timeout::HEADER, ENVOY_TIME_LEFT];
    let attempts = [signals::RETRY, GRPC_ATTEMPTS, ENVOY_ATTEMPT];
    for name in deadlines.into_iter().chain(attempts) {
        headers.remove(name);
    }
}

fn is_grpc(media_type: &HeaderValue) -> bool {
    let rest = media_type.as_bytes().strip_prefix(b"application/grpc");
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

/// A gRPC call whose status is still to come has begun well.
pub(super) fn ending<B>(response: &Response<B>) -> Ending {
    let grpc_status = response.headers().get(GRPC_STATUS);
    let grpc_status = grpc_status.and_then(signals::number);
    match (response.status().as_u16(), grpc_status) {
        // UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL and UNAVAILABLE.
        (408 | 429 | 500.., _) | (_, Some(2 | 4 | 8 | 13 | 14)) => Ending::Failed,
        (400.., _) | (_, Some(1..)) => Ending::Rejected,
        _ => Ending::Succeeded,
    }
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
