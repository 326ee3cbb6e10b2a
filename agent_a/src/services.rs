//! `/services`: how each service of a graph is doing, gathered from their agents.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Method;
use axum::routing::get;
use axum::{Json, Router};
use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use stormbreak_service::wire::ServiceStatus;
use stormbreak_service::{ApiError, Params};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::backends::{Backends, PATIENCE, ask};
use crate::modes::Modes;

/// The most services that are being asked at once, however many requests want to know.
const AT_ONCE: usize = 64;

#[derive(Debug)]
struct Survey {
    backends: Arc<Backends>,
    modes: Arc<Modes>,
    /// Each service's capacity as the scenario has it, for one that does not answer.
    capacities: Vec<Option<f64>>,
    turns: Semaphore,
}

pub(crate) fn router(backends: Arc<Backends>, modes: Arc<Modes>) -> Router {
    let survey = Survey {
        capacities: backends.topology.capacities(),
        backends,
        modes,
        turns: Semaphore::new(AT_ONCE),
    };
    Router::new()
        .route("/services", get(services))
        .with_state(Arc::new(survey))
}

async fn services(
    State(survey): State<Arc<Survey>>,
    params: Params,
) -> Result<Json<Value>, ApiError> {
    params.finish()?;
    let (topology, deadline) = (&survey.backends.topology, Instant::now() + PATIENCE);
    let listed = (0..topology.services.len()).filter(|_| topology.is_graph());
    let services = join_all(listed.map(|service| survey.entry(service, deadline))).await;
    Ok(Json(json!({ "services": services })))
}

impl Survey {
    async fn entry(&self, index: usize, deadline: Instant) -> Value {
        let topology = &self.backends.topology;
        let service = &topology.services[index];
        let mut calls: Vec<&str> = Vec::new();
        for hop in &topology.hops[service.hops.clone()] {
            let callee = &*topology.services[hop.to].name;
            calls.extend((!calls.contains(&callee)).then_some(callee));
        }
        let mut entry = json!({
            "name": service.name,
            "workers": service.spec.workers,
            "capacity": self.capacities[index],
            "calls": calls,
        });
        let late = |_| Err(format!("no answer within {} s", PATIENCE.as_secs()));
        match (timeout_at(deadline, self.status(index)).await).unwrap_or_else(late) {
            Ok(status) => {
                let lanes = self.modes.lanes.iter().map(|lane| {
                    let figures = status.lanes.get(lane.name()).copied().unwrap_or_default();
                    (lane.name().to_owned(), json!(figures))
                });
                entry["lanes"] = lanes.collect::<Map<_, _>>().into();
                entry["workers"] = status.workers.into();
                entry["capacity"] = status.capacity.into();
            }
            Err(why) => entry["error"] = why.into(),
        }
        entry
    }

    async fn status(&self, index: usize) -> Result<ServiceStatus, String> {
        let backend = self.backends.client(index)?;
        let _turn = self.turns.acquire().await;
        let request = backend.request(Method::GET, "/service", None);
        let (_, status): (_, ServiceStatus) = ask(backend, request).await?;
        match status.name == self.backends.topology.services[index].name {
            true => Ok(status),
            false => Err(format!("{} serves another service", backend.origin())),
        }
    }
}
