//! `/load`: a steady load or a burst in several modes at once, and how each mode is doing.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use stormbreak::unstable::duration;
use stormbreak_caller::{CallSpec, Caller, Lane, Overloaded};
use stormbreak_scenario::{Arrivals, Client, Scenario};
use stormbreak_service::{ApiError, Guard, JsonBody, Params};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

use crate::modes::{MAX_COUNT, Modes};

/// Calls a second in each mode.
const MAX_RATE: f64 = 1000.0;
const DEFAULT_LENGTH: Duration = Duration::from_secs(60);
const MAX_LENGTH: Duration = Duration::from_secs(600);

#[derive(Debug)]
struct Generator {
    caller: Arc<Caller>,
    modes: Arc<Modes>,
    origin: Instant,
    /// There is at most one, so that repeating a request cannot pile load up.
    steady: Mutex<Option<Steady>>,
}

#[derive(Debug)]
struct Steady {
    modes: Vec<String>,
    rate: f64,
    end: Instant,
    task: AbortHandle,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    modes: Option<Vec<String>>,
    rate: Option<f64>,
    #[serde(default, with = "duration::optional")]
    duration: Option<Duration>,
    count: Option<usize>,
}

pub(crate) fn router(caller: Arc<Caller>, modes: Arc<Modes>, guard: &Guard) -> Router {
    let generator = Generator {
        caller,
        modes,
        origin: Instant::now(),
        steady: Mutex::default(),
    };
    let routes = guard.admin(post(start).delete(stop)).merge(get(status));
    Router::new()
        .route("/load", routes)
        .with_state(Arc::new(generator))
}

type Answer = Result<Json<Value>, ApiError>;

async fn status(State(generator): State<Arc<Generator>>, params: Params) -> Answer {
    params.finish()?;
    Ok(generator.status())
}

async fn stop(State(generator): State<Arc<Generator>>, params: Params) -> Answer {
    params.finish()?;
    generator.replace_steady(None);
    Ok(generator.status())
}

async fn start(
    State(generator): State<Arc<Generator>>,
    params: Params,
    JsonBody(order): JsonBody<Order>,
) -> Answer {
    params.finish()?;
    let lanes = generator.lanes(order.modes)?;
    match (order.rate, order.duration, order.count) {
        (Some(rate), length, None) => {
            generator.start_steady(lanes, rate, length.unwrap_or(DEFAULT_LENGTH))?;
        }
        (None, None, Some(count @ 1..=MAX_COUNT)) => start_calls(&lanes, Instant::now(), count)?,
        (None, None, Some(_)) => {
            let message = format!("count: takes a whole number from 1 to {MAX_COUNT}");
            return Err(ApiError::bad_request(message));
        }
        _ => {
            let message = "body: takes `rate` and perhaps `duration`, or else `count`";
            return Err(ApiError::bad_request(message));
        }
    }
    Ok(generator.status())
}

impl Generator {
    fn steady(&self) -> MutexGuard<'_, Option<Steady>> {
        self.steady.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn replace_steady(&self, next: Option<Steady>) {
        let last = std::mem::replace(&mut *self.steady(), next);
        // After the lock, since aborting a task wakes it.
        if let Some(last) = last {
            last.task.abort();
        }
    }

    fn lanes(&self, modes: Option<Vec<String>>) -> Result<Vec<Arc<Lane>>, ApiError> {
        let refuse = |why| ApiError::bad_request(format!("modes: {why}"));
        let Some(modes) = modes else {
            return Ok(vec![self.modes.default.clone()]);
        };
        let mut lanes: Vec<Arc<Lane>> = Vec::new();
        for mode in &modes {
            let lane = self.modes.lane(mode).map_err(refuse)?;
            if lanes.iter().any(|other| Arc::ptr_eq(other, &lane)) {
                return Err(refuse(anyhow::anyhow!("`{}` is named twice", lane.name())));
            }
            lanes.push(lane);
        }
        if lanes.is_empty() {
            return Err(refuse(anyhow::anyhow!("takes at least one mode")));
        }
        Ok(lanes)
    }

    fn start_steady(
        &self,
        lanes: Vec<Arc<Lane>>,
        rate: f64,
        length: Duration,
    ) -> Result<(), ApiError> {
        if !(rate > 0.0 && rate <= MAX_RATE) {
            let message = format!("rate: takes calls a second, above 0 and at most {MAX_RATE}");
            return Err(ApiError::bad_request(message));
        }
        if length.is_zero() || length > MAX_LENGTH {
            let most = duration::format(MAX_LENGTH);
            let message = format!("duration: takes a length above zero and up to {most}");
            return Err(ApiError::bad_request(message));
        }
        let modes = lanes.iter().map(|lane| lane.name().to_owned()).collect();
        let (caller, start) = (self.caller.clone(), Instant::now());
        let task = self.caller.lifecycle().spawn(async move {
            tokio::select! {
                () = caller.lifecycle().stopping() => {}
                Err(why) = keep_calling(&lanes, rate, start, length) => {
                    caller.log().warn(format!("the steady load stopped early: {why}"));
                }
                () = sleep_until(start + length) => {}
            }
        });
        self.replace_steady(Some(Steady {
            modes,
            rate,
            end: start + length,
            task: task.abort_handle(),
        }));
        Ok(())
    }

    fn status(&self) -> Json<Value> {
        let steady = self.steady();
        let running = steady.as_ref().filter(|steady| !steady.task.is_finished());
        let load = running.map(|steady| {
            let left = steady.end.saturating_duration_since(Instant::now());
            json!({ "modes": steady.modes, "rate": steady.rate, "remaining_ms": left.as_millis() })
        });
        let mode = |lane: &Arc<Lane>| json!({ "name": lane.name(), "totals": lane.tally() });
        Json(json!({
            "uptime_ms": self.origin.elapsed().as_millis(),
            "steady": load,
            "modes": self.modes.lanes.iter().map(mode).collect::<Vec<_>>(),
        }))
    }
}

/// Open loop, and every lane meets the same arrivals.
async fn keep_calling(
    lanes: &[Arc<Lane>],
    rate: f64,
    start: Instant,
    length: Duration,
) -> Result<(), Overloaded> {
    let scenario = Scenario::new("load", length, vec![Client::steady("load", rate)]);
    for arrival in Arrivals::new(&scenario.topology(), RandomState::new().hash_one(())) {
        let due = start + Duration::from_nanos(arrival.at);
        sleep_until(due).await;
        start_calls(lanes, due, 1)?;
    }
    Ok(())
}

fn start_calls(lanes: &[Arc<Lane>], due: Instant, count: usize) -> Result<(), Overloaded> {
    let calls = std::iter::repeat_n(CallSpec::at(due), count);
    lanes
        .iter()
        .try_for_each(|lane| lane.start(calls.clone(), drop).map(drop))
}
