//! Passes the fault controls on to agent_b, which the page cannot reach from its own origin.

use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde_json::Value;
use stormbreak_service::client::{Client, Url};
use stormbreak_service::{ApiError, Guard, JsonBody};

const PATIENCE: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 1 << 20;

type Answer = Result<(StatusCode, Json<Value>), ApiError>;

pub(crate) fn router(target: &Url, guard: &Guard) -> reqwest::Result<Router> {
    // Any other target is somebody's own service, which must get neither these nor the token.
    let backend = target.path().strip_suffix("/call").map(|prefix| {
        let mut base = target.clone();
        base.set_path(prefix);
        base.set_query(None);
        Client::new(base, PATIENCE, MAX_ANSWER_BYTES)
    });
    Ok(Router::new()
        .route("/faults", guard.admin(put(with_body)).merge(get(bare)))
        .route("/outage", guard.admin(post(bare)))
        .route("/slowdown", guard.admin(post(bare)))
        .with_state(backend.transpose()?))
}

async fn bare(
    State(backend): State<Option<Client>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Answer {
    // The answer to HEAD would hold no JSON to read.
    let method = match method {
        Method::HEAD => Method::GET,
        other => other,
    };
    relay(backend, method, &uri, &headers, None).await
}

async fn with_body(
    State(backend): State<Option<Client>>,
    uri: Uri,
    headers: HeaderMap,
    JsonBody(body): JsonBody<Value>,
) -> Answer {
    relay(backend, Method::PUT, &uri, &headers, Some(body)).await
}

/// Makes the same request of the route of that name beside the target's `/call`. It carries the
/// requester's own token, so agent_a lends nobody its authority.
async fn relay(
    backend: Option<Client>,
    method: Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: Option<Value>,
) -> Answer {
    let Some(backend) = backend else {
        let message = "the target is not an agent_b's /call, so it has no fault controls";
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    };
    let mut request = backend.request(method, uri.path(), uri.query());
    if let Some(token) = headers.get(header::AUTHORIZATION) {
        request = request.header(header::AUTHORIZATION, token);
    }
    if let Some(body) = body {
        request = request.body(body.to_string());
    }
    let origin = backend.origin();
    let bad_gateway = |message| ApiError::new(StatusCode::BAD_GATEWAY, message);
    let reply = (backend.send(request).await)
        .map_err(|cause| bad_gateway(format!("cannot reach agent_b at {origin}: {cause}")))?;
    let json = serde_json::from_slice(&reply.body)
        .map_err(|_| bad_gateway(format!("{origin} does not answer as agent_b does")))?;
    Ok((reply.status, Json(json)))
}
