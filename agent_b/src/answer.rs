//! What each fate looks like on the wire.

use std::io;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures_util::{StreamExt, stream};
use stormbreak_service::{Lifecycle, ResetConnection, wire};
use tokio::time::{sleep, timeout};

use crate::faults::FailWith;
use crate::job::Fate;

const SUCCESS: &str = r#"{"result":"success"}"#;
const FAULT: &str = r#"{"error":"injected failure"}"#;
const QUEUE_FULL: &str = r#"{"error":"the queue is full"}"#;
const RATE_LIMITED: &str = r#"{"error":"past the rate limit"}"#;
const HOP_FAILED: &str = r#"{"error":"a call to another service failed"}"#;
const STOPPING: &str = r#"{"error":"the backend is stopping"}"#;

/// A caller that waits longer than this is reset, so that hung connections cannot pile up for good.
const LONGEST_HANG: Duration = Duration::from_secs(600);

pub(crate) async fn answer(fate: Fate, lifecycle: &Lifecycle) -> Response {
    const UNAVAILABLE: StatusCode = StatusCode::SERVICE_UNAVAILABLE;
    match fate {
        Fate::Success => json(StatusCode::OK, SUCCESS.into()),
        Fate::Failure(FailWith::Status(status), wait) => error(status, FAULT, wait),
        Fate::Failure(FailWith::Reset, _) => reset(),
        Fate::Failure(FailWith::Hang, _) => {
            let _ = Box::pin(timeout(LONGEST_HANG, lifecycle.stopping())).await;
            reset()
        }
        Fate::Failure(FailWith::HalfBody, _) => half_body(),
        Fate::QueueFull(wait) => (
            [(wire::QUEUE_FULL, "1")],
            error(UNAVAILABLE, QUEUE_FULL, wait),
        )
            .into_response(),
        Fate::HopFailed => error(UNAVAILABLE, HOP_FAILED, None),
        Fate::RateLimited(wait) => (
            AppendHeaders(wait.map(|wait| (header::RETRY_AFTER, exact_seconds(wait)))),
            error(StatusCode::TOO_MANY_REQUESTS, RATE_LIMITED, None),
        )
            .into_response(),
        Fate::Dropped => error(UNAVAILABLE, STOPPING, None),
    }
}

fn json(status: StatusCode, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let content_type = const { HeaderValue::from_static("application/json") };
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, content_type);
    response
}

fn error(status: StatusCode, body: &'static str, retry_after: Option<Duration>) -> Response {
    let mut response = json(status, body.into());
    if let Some(wait) = retry_after {
        let seconds = wait
            .as_secs()
            .saturating_add((wait.subsec_nanos() > 0).into());
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, seconds.into());
    }
    response
}

/// The header should hold whole seconds, but rounding would change what a scenario says.
fn exact_seconds(wait: Duration) -> String {
    let text = format!("{}.{:09}", wait.as_secs(), wait.subsec_nanos());
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn reset() -> Response {
    Extension(ResetConnection).into_response()
}

fn half_body() -> Response {
    let half = stream::iter([Ok(&SUCCESS[..SUCCESS.len() / 2])]);
    let cut = stream::once(async {
        // hyper sends what it has only once the body makes it wait.
        sleep(Duration::from_millis(1)).await;
        Err(io::Error::from(io::ErrorKind::UnexpectedEof))
    });
    let response = json(StatusCode::OK, Body::from_stream(half.chain(cut)));
    ([(header::CONTENT_LENGTH, SUCCESS.len())], response).into_response()
}
