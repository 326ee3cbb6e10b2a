//! Passes the fault controls on to agent_b, which the page cannot reach from its own origin.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde_json::Value;
use stormbreak_service::{ApiError, Guard, JsonBody};

use crate::{Caller, deepest_cause};

const PATIENCE: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 1 << 20;

type Answer = Result<(StatusCode, Json<Value>), ApiError>;

pub(crate) fn router(caller: Arc<Caller>, guard: &Guard) -> Router {
    Router::new()
        .route("/faults", guard.admin(put(with_body)).merge(get(bare)))
        .route("/outage", guard.admin(post(bare)))
        .route("/slowdown", guard.admin(post(bare)))
        .with_state(caller)
}

async fn bare(
    State(caller): State<Arc<Caller>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Answer {
    // The answer to HEAD would hold no JSON to read.
    let method = match method {
        Method::HEAD => Method::GET,
        other => other,
    };
    read(&caller, request(&caller, method, &uri, &headers)?).await
}

async fn with_body(
    State(caller): State<Arc<Caller>>,
    uri: Uri,
    headers: HeaderMap,
    JsonBody(body): JsonBody<Value>,
) -> Answer {
    let request = request(&caller, Method::PUT, &uri, &headers)?;
    read(&caller, request.body(body.to_string())).await
}

/// The same request, for the route of that name beside the target's `/call`. It carries the
/// requester's own token, so agent_a lends nobody its authority.
fn request(
    caller: &Caller,
    method: Method,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<reqwest::RequestBuilder, ApiError> {
    // Any other target is somebody's own service, which must get neither these nor the token.
    let Some(prefix) = caller.target.path().strip_suffix("/call") else {
        let message = "the target is not an agent_b's /call, so it has no fault controls";
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    };
    let mut url = caller.target.clone();
    url.set_path(&format!("{prefix}{}", uri.path()));
    url.set_query(uri.query());
    let request = caller.http.request(method, url).timeout(PATIENCE);
    Ok(match headers.get(header::AUTHORIZATION) {
        Some(token) => request.header(header::AUTHORIZATION, token),
        None => request,
    })
}

async fn read(caller: &Caller, request: reqwest::RequestBuilder) -> Answer {
    let backend = caller.target.origin().ascii_serialization();
    let bad_gateway = |message| ApiError::new(StatusCode::BAD_GATEWAY, message);
    let unreachable = |error: reqwest::Error| {
        let cause = deepest_cause(&error);
        bad_gateway(format!("cannot reach agent_b at {backend}: {cause}"))
    };
    let mut response = request.send().await.map_err(unreachable)?;
    let mut body = Vec::new();
    while body.len() < MAX_ANSWER_BYTES
        && let Some(chunk) = response.chunk().await.map_err(unreachable)?
    {
        body.extend(chunk);
    }
    let json = serde_json::from_slice(&body)
        .map_err(|_| bad_gateway(format!("{backend} does not answer as agent_b does")))?;
    Ok((response.status(), Json(json)))
}
