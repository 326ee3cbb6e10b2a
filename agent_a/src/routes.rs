//! The caller's HTTP routes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{MethodFilter, get, on, put};
use axum::{Json, Router};
use serde::Serialize;
use stormbreak::Settings;
use stormbreak_caller::{CallReport, CallSpec, Caller, Lane};
use stormbreak_dirb::Telemetry;
use stormbreak_measure::line::CallOutcome;
use stormbreak_service::{ApiError, Guard, JsonBody, Params, finish_router};
use tokio::time::Instant;

use crate::backends::Backends;
use crate::modes::{MAX_COUNT, Modes};

type Answer<T> = Result<Json<T>, ApiError>;

pub(crate) fn router(
    caller: Arc<Caller>,
    modes: Arc<Modes>,
    backends: Arc<Backends>,
    guard: &Guard,
) -> Router {
    let get_or_post = MethodFilter::GET.or(MethodFilter::POST);
    let router = Router::new()
        .route("/trigger", guard.load(on(get_or_post, trigger)))
        .route(
            "/policy",
            guard.admin(put(put_policy)).merge(get(get_policy)),
        )
        .route("/telemetry", get(telemetry))
        .with_state(modes.clone())
        .merge(crate::page::router())
        .merge(crate::services::router(backends.clone(), modes.clone()))
        .merge(crate::load::router(caller.clone(), modes, guard))
        .merge(crate::relay::router(backends, guard));
    finish_router(router, move || {
        (caller.log()).report_losses(caller.metrics(), "stormbreak_caller_log_lines_lost_total");
        caller.metrics().render()
    })
}

/// Takes `mode`, the last parameter of each route.
fn lane(modes: &Modes, mut params: Params) -> Result<Arc<Lane>, ApiError> {
    let named = params.take("mode", |name| modes.lane(name))?;
    params.finish()?;
    Ok(named.unwrap_or_else(|| modes.default.clone()))
}

#[derive(Serialize)]
struct Triggered {
    mode: String,
    count: usize,
    succeeded: usize,
    failed: usize,
    attempts: u64,
    elapsed_ms: u128,
    calls: Vec<CallReport>,
}

async fn trigger(State(modes): State<Arc<Modes>>, mut params: Params) -> Answer<Triggered> {
    let count = params.take("count", |text| match text.parse() {
        Ok(count @ 1..=MAX_COUNT) => Ok(count),
        _ => Err(format!("takes a whole number from 1 to {MAX_COUNT}")),
    })?;
    let count = count.unwrap_or(1);
    let lane = lane(&modes, params)?;

    let start = Instant::now();
    let specs = std::iter::repeat_n(CallSpec::at(start), count);
    let running = lane.start(specs, std::convert::identity)?;
    let mut calls = Vec::with_capacity(count);
    for call in running {
        let lost = |error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error);
        calls.push(call.await.map_err(lost)?);
    }
    let succeeded = calls
        .iter()
        .filter(|call| call.outcome == CallOutcome::Success)
        .count();
    Ok(Json(Triggered {
        mode: lane.name().to_owned(),
        count,
        succeeded,
        failed: count - succeeded,
        attempts: calls.iter().map(|call| u64::from(call.attempts)).sum(),
        elapsed_ms: start.elapsed().as_millis(),
        calls,
    }))
}

async fn get_policy(State(modes): State<Arc<Modes>>, params: Params) -> Answer<Settings> {
    Ok(Json(lane(&modes, params)?.settings()))
}

async fn put_policy(
    State(modes): State<Arc<Modes>>,
    params: Params,
    JsonBody(changes): JsonBody<Settings>,
) -> Answer<Settings> {
    let changed = lane(&modes, params)?.change(&changes).await;
    changed.map(Json).map_err(ApiError::bad_request)
}

async fn telemetry(State(modes): State<Arc<Modes>>, params: Params) -> Answer<Option<Telemetry>> {
    Ok(Json(lane(&modes, params)?.telemetry()))
}
