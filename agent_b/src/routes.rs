//! The backend's HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::routing::{any, get, post, put};
use axum::{Json, Router};
use serde_json::{Value, json};
use stormbreak::unstable::duration;
use stormbreak_service::{ApiError, Guard, JsonBody, Params, finish_router, wire};

use crate::faults::{Faults, check_slowdown};
use crate::request;
use crate::site::Site;

/// An outage cannot be called off, so a slip of the unit should not cost a day.
const LONGEST_OUTAGE: Duration = Duration::from_secs(3600);
const DEFAULT_SLOWDOWN: f64 = 10.0;

type Answer<T> = Result<Json<T>, ApiError>;

pub(crate) fn router(site: Arc<Site>, guard: &Guard) -> Router {
    let mut router = Router::new()
        .route(
            "/faults",
            guard.admin(put(put_faults)).merge(get(get_faults)),
        )
        .route("/outage", guard.admin(post(outage)))
        .route("/slowdown", guard.admin(post(slowdown)));
    if !site.forwards() {
        router = router.route("/call", any(request::call));
    }
    if site.name().is_some() {
        router = router.route("/service", get(status));
    }
    finish_router(router.with_state(site.clone()), move || {
        site.render_metrics()
    })
}

async fn status(State(site): State<Arc<Site>>, params: Params) -> Answer<wire::ServiceStatus> {
    params.finish()?;
    Ok(Json(site.status()))
}

async fn get_faults(State(site): State<Arc<Site>>) -> Json<Faults> {
    Json(site.faults())
}

async fn put_faults(
    State(site): State<Arc<Site>>,
    params: Params,
    JsonBody(faults): JsonBody<Faults>,
) -> Answer<Faults> {
    params.finish()?;
    site.set_faults(faults.clone());
    Ok(Json(faults))
}

async fn outage(State(site): State<Arc<Site>>, mut params: Params) -> Answer<Value> {
    let length = take_length(&mut params)?;
    params.finish()?;
    site.start_outage(length);
    Ok(Json(json!({ "duration": duration::format(length) })))
}

async fn slowdown(State(site): State<Arc<Site>>, mut params: Params) -> Answer<Value> {
    let length = take_length(&mut params)?;
    let factor = params.take("factor", |text| {
        check_slowdown(text.parse().unwrap_or(f64::NAN))
    })?;
    params.finish()?;
    let factor = factor.unwrap_or(DEFAULT_SLOWDOWN);
    site.start_slowdown(length, factor);
    let length = duration::format(length);
    Ok(Json(json!({ "duration": length, "factor": factor })))
}

fn take_length(params: &mut Params) -> Result<Duration, ApiError> {
    let length = params.take("duration", duration::parse)?;
    let length = length.filter(|length| !length.is_zero() && *length <= LONGEST_OUTAGE);
    length.ok_or_else(|| {
        ApiError::bad_request("duration: takes a length above zero and up to 1h, such as 10s")
    })
}
