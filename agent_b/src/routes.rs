//! The backend's HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName};
use axum::response::Response;
use axum::routing::{any, get, post, put};
use axum::{Json, Router};
use futures_util::StreamExt;
use serde_json::{Value, json};
use stormbreak::unstable::duration;
use stormbreak_measure::line::{DEFAULT_LANE, SENT_NAME_BYTES};
use stormbreak_scenario::CallKey;
use stormbreak_service::{ApiError, Guard, JsonBody, Params, finish_router, wire};
use tokio::time::{Instant, timeout};

use crate::answer::answer;
use crate::faults::{Faults, check_slowdown};
use crate::shield;
use crate::site::Site;
use crate::visit::Label;

/// An outage cannot be called off, so a slip of the unit should not cost a day.
const LONGEST_OUTAGE: Duration = Duration::from_secs(3600);
const LONGEST_TRANSIT: Duration = Duration::from_millis(50);
const DEFAULT_SLOWDOWN: f64 = 10.0;

type Answer<T> = Result<Json<T>, ApiError>;

pub(crate) fn router(site: Arc<Site>, guard: &Guard) -> Router {
    let mut router = Router::new()
        .route("/call", any(call))
        .route(
            "/faults",
            guard.admin(put(put_faults)).merge(get(get_faults)),
        )
        .route("/outage", guard.admin(post(outage)))
        .route("/slowdown", guard.admin(post(slowdown)));
    if site.name().is_some() {
        router = router.route("/service", get(status));
    }
    finish_router(router.with_state(site.clone()), move || {
        site.render_metrics()
    })
}

async fn call(State(site): State<Arc<Site>>, request: Request) -> Result<Response, ApiError> {
    let (head, body) = request.into_parts();
    let name = text(&head.headers, &wire::LANE)?;
    let lane = site.lane(name.as_deref().unwrap_or(DEFAULT_LANE));
    let lane = lane.map_err(|why| ApiError::bad_request(format!("{}: {why}", wire::LANE)))?;
    let mut label = Label {
        call: text(&head.headers, &wire::CALL)?.map(Into::into),
        attempt: number(&head.headers, &wire::ATTEMPT, 1)?,
        ..Label::default()
    };
    if site.name().is_some() {
        // A log can hold only so many names, and none that is long.
        let caller = text(&head.headers, &wire::CALLER)?;
        label.caller = caller.filter(|name| site.knows(name)).map(Into::into);
        label.key = number(&head.headers, &wire::KEY, 0)?.map(CallKey);
        label.cutoff = number(&head.headers, &wire::PATIENCE, 0)?.map(cutoff);
    }
    // Answering over an unread body would make the kernel reset the connection.
    if !body.is_end_stream() {
        let mut chunks = body.into_data_stream();
        let stalled = |_| ApiError::stalled_body();
        while let Some(Ok(_)) = (timeout(wire::BODY_LIMIT, chunks.next()).await).map_err(stalled)? {
        }
    }
    let (fate, advice) = match &lane.shield {
        Some(shield) => Box::pin(shield::serve(shield, &lane, head, label)).await,
        None => (lane.serve(label).await, HeaderMap::new()),
    };
    let mut response = answer(fate, site.lifecycle()).await;
    response.headers_mut().extend(advice);
    Ok(response)
}

/// A little early, since the caller's clock ran while the request was on its way.
fn cutoff(patience_ms: u32) -> Instant {
    let patience = Duration::from_millis(patience_ms.into());
    Instant::now() + (patience - (patience / 10).min(LONGEST_TRANSIT))
}

fn text<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<std::borrow::Cow<'a, str>>, ApiError> {
    match headers.get(name).filter(|value| !value.is_empty()) {
        Some(value) if value.len() > SENT_NAME_BYTES => Err(ApiError::bad_request(format!(
            "{name}: takes at most {SENT_NAME_BYTES} bytes"
        ))),
        value => Ok(value.map(wire::decode_name)),
    }
}

fn number(headers: &HeaderMap, name: &HeaderName, least: u32) -> Result<Option<u32>, ApiError> {
    let Some(text) = text(headers, name)? else {
        return Ok(None);
    };
    match text.parse() {
        Ok(number) if number >= least => Ok(Some(number)),
        _ => Err(ApiError::bad_request(format!(
            "{name}: takes a whole number from {least}"
        ))),
    }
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
