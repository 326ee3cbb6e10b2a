//! The caller's HTTP routes.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{MethodFilter, get, on, put};
use axum::{Json, Router};
use serde::Serialize;
use stormbreak::Settings;
use stormbreak_dirb::Telemetry;
use stormbreak_measure::line::CallOutcome;
use stormbreak_service::{ApiError, Guard, JsonBody, Params, finish_router};
use tokio::time::Instant;

use crate::{AgentA, CallReport, CallSpec, Lane};

/// The most calls that one `/trigger` starts.
pub const MAX_COUNT: usize = 10_000;

pub(crate) fn router(agent: AgentA, guard: &Guard) -> reqwest::Result<Router> {
    let caller = agent.caller.clone();
    let get_or_post = MethodFilter::GET.or(MethodFilter::POST);
    let router = Router::new()
        .route("/trigger", guard.load(on(get_or_post, trigger)))
        .route(
            "/policy",
            guard.admin(put(put_policy)).merge(get(get_policy)),
        )
        .route("/telemetry", get(telemetry))
        .with_state(agent.clone())
        .merge(crate::page::router())
        .merge(crate::load::router(agent, guard))
        .merge(crate::relay::router(&caller.target, guard)?);
    Ok(finish_router(router, move || {
        (caller.log).report_losses(&caller.metrics, "stormbreak_caller_log_lines_lost_total");
        caller.metrics.render()
    }))
}

/// Takes `mode`, the last parameter of each route.
fn lane(agent: &AgentA, mut params: Params) -> Result<Arc<Lane>, ApiError> {
    let named = params.take("mode", |name| agent.lane(Some(name)))?;
    params.finish()?;
    named.map_or_else(|| agent.lane(None).map_err(ApiError::bad_request), Ok)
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

async fn trigger(
    State(agent): State<AgentA>,
    mut params: Params,
) -> Result<Json<Triggered>, ApiError> {
    let count = params.take("count", |text| match text.parse() {
        Ok(count @ 1..=MAX_COUNT) => Ok(count),
        _ => Err(format!("takes a whole number from 1 to {MAX_COUNT}")),
    })?;
    let count = count.unwrap_or(1);
    let lane = lane(&agent, params)?;

    let start = Instant::now();
    let running = lane.start(std::iter::repeat_n(CallSpec::at(start), count), |report| {
        report
    });
    let running = running
        .map_err(|error| ApiError::new(StatusCode::TOO_MANY_REQUESTS, format!("count: {error}")))?;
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
        mode: lane.name.clone(),
        count,
        succeeded,
        failed: count - succeeded,
        attempts: calls.iter().map(|call| u64::from(call.attempts)).sum(),
        elapsed_ms: start.elapsed().as_millis(),
        calls,
    }))
}

async fn get_policy(
    State(agent): State<AgentA>,
    params: Params,
) -> Result<Json<Settings>, ApiError> {
    Ok(Json(lane(&agent, params)?.settings()))
}

async fn put_policy(
    State(agent): State<AgentA>,
    params: Params,
    JsonBody(changes): JsonBody<Settings>,
) -> Result<Json<Settings>, ApiError> {
    let changed = lane(&agent, params)?.change(&changes);
    changed.map(Json).map_err(ApiError::bad_request)
}

async fn telemetry(
    State(agent): State<AgentA>,
    params: Params,
) -> Result<Json<Option<Telemetry>>, ApiError> {
    Ok(Json(lane(&agent, params)?.telemetry()))
}
