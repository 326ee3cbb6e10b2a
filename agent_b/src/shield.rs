//! Takes a request through the library's shield, which is the layer that any server would use.
//!
//! Only the service stands behind it. A fault's `delay` is the network's, so the shield never sees it.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::request::Parts;
use axum::http::{HeaderMap, Request, Response, StatusCode};
use stormbreak::shield::Shield;
use tower::{Layer, ServiceExt, service_fn};

use crate::behalf::Behalf;
use crate::job::{Ended, Fate};
use crate::lane::Lane;
use crate::visit::{Label, Visit};

/// As [`Lane::serve`], with the headers in which the shield says whether to retry.
pub(crate) async fn serve(
    shield: &Shield,
    lane: &Arc<Lane>,
    head: Parts,
    label: Label,
) -> (Fate, HeaderMap) {
    let door = Arc::new(Door(Mutex::new(Some(lane.greet(label)))));
    let service = service_fn({
        let (door, lane) = (door.clone(), lane.clone());
        move |_| let_in(door.clone(), lane.clone())
    });
    let Ok(response) = (shield.layer(service).oneshot(Request::from_parts(head, ()))).await;
    let (head, ended) = response.into_parts();
    let refused = door.open().map(|visit| lane.refuse(visit));
    (lane.deliver(ended.or(refused)).await, head.headers)
}

async fn let_in(door: Arc<Door>, lane: Arc<Lane>) -> Result<Response<Option<Ended>>, Infallible> {
    let mut response = Response::new(None);
    if let Some(visit) = door.open() {
        *response.body_mut() = lane.work(visit, Some(Behalf::of_this_request())).await;
    }
    if !matches!(response.body(), Some(ended) if matches!(ended.fate, Fate::Success)) {
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    }
    Ok(response)
}

/// Holds a request's record while it is in the shield's line, since a refusal hands nothing back.
struct Door(Mutex<Option<Visit>>);

impl Door {
    fn open(&self) -> Option<Visit> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        if let Some(mut visit) = self.open() {
            visit.abandoned = true;
        }
    }
}
