//! A request for the service itself: what it says of itself, and its way through a lane.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use axum::response::Response;
use futures_util::StreamExt;
use stormbreak_measure::line::{DEFAULT_LANE, SENT_NAME_BYTES};
use stormbreak_scenario::CallKey;
use stormbreak_service::{ApiError, wire};
use tokio::time::{Instant, timeout};

use crate::answer::answer;
use crate::job::Fate;
use crate::lane::Lane;
use crate::shield;
use crate::site::Site;
use crate::upstream::{Errand, Stage, Upstream};
use crate::visit::Label;

const LONGEST_TRANSIT: Duration = Duration::from_millis(50);
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const ENVOY_ATTEMPT: HeaderName = HeaderName::from_static("x-envoy-attempt-count");

pub(crate) async fn call(
    State(site): State<Arc<Site>>,
    request: Request,
) -> Result<Response, ApiError> {
    let (head, body) = request.into_parts();
    let (lane, label) = identify(&site, &head)?;
    drain(body).await?;
    let (fate, advice) = serve(&lane, label, lane.shield.is_some().then_some(head)).await;
    let mut response = answer(fate, site.lifecycle()).await;
    response.headers_mut().extend(advice);
    Ok(response)
}

/// Passes every request on, whatever its path.
pub(crate) fn forwarder(site: Arc<Site>, upstream: Arc<Upstream>) -> Router {
    Router::new().fallback(async move |request: Request| forward(&site, &upstream, request).await)
}

async fn forward(
    site: &Site,
    upstream: &Arc<Upstream>,
    request: Request,
) -> Result<Response, ApiError> {
    let (head, body) = request.into_parts();
    if head.method == Method::CONNECT {
        return Err(ApiError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "CONNECT is not passed on",
        ));
    }
    let (lane, mut label) = identify(site, &head)?;
    let shielded = lane.shield.is_some().then(|| head.clone());
    let errand = Errand::new(upstream, Request::from_parts(head, body));
    label.errand = Some(errand.clone());
    let (fate, advice) = serve(&lane, label, shielded).await;
    let mut response = match (errand.take(), fate) {
        (Stage::Answered(response), Fate::Success | Fate::HopFailed) => response,
        (stage, _) => {
            if let Stage::Unsent(request) = stage {
                drain(request.into_body()).await?;
            }
            answer(fate, site.lifecycle()).await
        }
    };
    response.headers_mut().extend(advice);
    Ok(response)
}

/// `head` is for the lane's shield. With the fate come the headers in which that gives advice.
async fn serve(lane: &Arc<Lane>, label: Label, head: Option<Parts>) -> (Fate, HeaderMap) {
    match lane.shield.as_ref().zip(head) {
        Some((shield, head)) => Box::pin(shield::serve(shield, lane, head, label)).await,
        None => (lane.serve(label).await, HeaderMap::new()),
    }
}

/// Answering over an unread body would make the kernel reset the connection.
async fn drain(body: Body) -> Result<(), ApiError> {
    if !body.is_end_stream() {
        let (mut chunks, stalled) = (body.into_data_stream(), |_| ApiError::stalled_body());
        while let Some(Ok(_)) = (timeout(wire::BODY_LIMIT, chunks.next()).await).map_err(stalled)? {
        }
    }
    Ok(())
}

fn identify(site: &Site, head: &Parts) -> Result<(Arc<Lane>, Label), ApiError> {
    let name = text(&head.headers, &wire::LANE)?;
    let name = name.as_deref().unwrap_or(DEFAULT_LANE);
    let lane = site.lane(name);
    let lane = lane.map_err(|why| ApiError::bad_request(format!("{}: {why}", wire::LANE)))?;
    // Another system's headers are not ours to refuse.
    let id = text(&head.headers, &REQUEST_ID).unwrap_or(None);
    let counted = || {
        let by_id = (id.as_ref())
            .map(|id| site.attempt_of((name, id, &head.method, head.uri.path(), head.uri.query())));
        by_id.max(number(&head.headers, &ENVOY_ATTEMPT, 1).unwrap_or(None))
    };
    let mut label = Label {
        attempt: number(&head.headers, &wire::ATTEMPT, 1)?.or_else(counted),
        call: text(&head.headers, &wire::CALL)?.or(id).map(Into::into),
        ..Label::default()
    };
    if site.name().is_some() {
        // A log can hold only so many names, and none that is long.
        let caller = text(&head.headers, &wire::CALLER)?;
        label.caller = caller.filter(|name| site.knows(name)).map(Into::into);
        label.key = number(&head.headers, &wire::KEY, 0)?.map(CallKey);
        label.cutoff = number(&head.headers, &wire::PATIENCE, 0)?.map(cutoff);
    }
    Ok((lane, label))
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
