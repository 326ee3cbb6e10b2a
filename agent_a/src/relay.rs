//! Passes the fault controls on to agent_b, which the page cannot reach from its own origin.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde_json::Value;
use stormbreak_caller::find_service;
use stormbreak_service::{ApiError, Guard, JsonBody, Params};

use crate::backends::{Backends, ask};

type Answer = Result<(StatusCode, Json<Value>), ApiError>;

pub(crate) fn router(backends: Arc<Backends>, guard: &Guard) -> Router {
    Router::new()
        .route("/faults", guard.admin(put(with_body)).merge(get(bare)))
        .route("/outage", guard.admin(post(bare)))
        .route("/slowdown", guard.admin(post(bare)))
        .with_state(backends)
}

async fn bare(
    State(backends): State<Arc<Backends>>,
    params: Params,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Answer {
    // The answer to HEAD would hold no JSON to read.
    let method = match method {
        Method::HEAD => Method::GET,
        other => other,
    };
    relay(&backends, params, method, &uri, &headers, None).await
}

async fn with_body(
    State(backends): State<Arc<Backends>>,
    params: Params,
    uri: Uri,
    headers: HeaderMap,
    JsonBody(body): JsonBody<Value>,
) -> Answer {
    relay(&backends, params, Method::PUT, &uri, &headers, Some(body)).await
}

/// Makes the same request of the route of that name beside the `/call` of `service`, or else of the
/// target. It carries the requester's own token, so agent_a lends nobody its authority.
async fn relay(
    backends: &Backends,
    mut params: Params,
    method: Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: Option<Value>,
) -> Answer {
    let service = params.take("service", |name| find_service(&backends.topology, name))?;
    let backend = (backends.client(service.unwrap_or_else(|| backends.target())))
        .map_err(|why| ApiError::new(StatusCode::CONFLICT, why))?;
    let mut request = backend.request(method, uri.path(), params.rest().as_deref());
    if let Some(token) = headers.get(header::AUTHORIZATION) {
        request = request.header(header::AUTHORIZATION, token);
    }
    if let Some(body) = body {
        request = request.body(body.to_string());
    }
    let answer = ask(backend, request).await;
    let (status, json) = answer.map_err(|why| ApiError::new(StatusCode::BAD_GATEWAY, why))?;
    Ok((status, Json(json)))
}
