//! Stormbreak's failing backend.
//!
//! Internal: this API may change in any release.

mod answer;
mod args;
mod capacity;
mod faults;
mod lane;
mod routes;
mod site;
mod visit;

use std::sync::Arc;
use std::time::Duration;

use stormbreak_scenario::{BackendSpec, Fault};
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Lifecycle, Listener};
use tokio::time::Instant;

pub use args::BackendArgs;
pub use capacity::Capacity;
pub use faults::{FailWith, Faults, Step};
use site::Site;

/// What a backend is like.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The capacity and queue rules of each lane.
    pub backend: BackendSpec,
    /// Scheduled faults.
    pub windows: Vec<Fault>,
    /// What holds outside those windows, until `PUT /faults` replaces it.
    pub faults: Faults,
    /// The seed of service times and failures.
    pub seed: u64,
}

impl Config {
    /// The backend of a scenario.
    pub fn new(backend: &BackendSpec, windows: &[Fault], seed: u64) -> Self {
        Self {
            backend: backend.clone(),
            windows: windows.to_vec(),
            faults: Faults {
                failure_rate: backend.failure_rate,
                ..Faults::default()
            },
            seed,
        }
    }
}

/// A running backend.
#[derive(Debug)]
pub struct AgentB(Arc<Site>);

impl AgentB {
    /// Starts serving. Scheduled faults count from `origin`.
    pub fn start(
        listener: Listener,
        config: Config,
        origin: Instant,
        guard: &Guard,
        log: &Log,
    ) -> Self {
        let site = Site::new(config, origin, Lifecycle::default(), log.clone());
        let router = routes::router(site.clone(), guard);
        stormbreak_service::serve(listener, router, &site.lifecycle, log);
        Self(site)
    }

    /// Starts a backend that belongs to no scenario's run, and so logs its own schedule.
    pub fn standalone(listener: Listener, config: Config, guard: &Guard, log: &Log) -> Self {
        stormbreak_service::standalone::announce("agent_b", &listener, guard, log);
        let origin = Instant::now();
        for window in &config.windows {
            log_window(log, origin, None, window);
        }
        Self::start(listener, config, origin, guard, log)
    }

    /// Stops serving, giving the callers who still wait up to `grace` to get their answers.
    pub async fn stop(self, grace: Duration) {
        self.0.lifecycle.stop(grace).await;
        self.0.drop_all_work();
    }
}

/// Logs a fault window, whose times count from `origin`, for one lane or for all.
pub fn log_window(log: &Log, origin: Instant, lane: Option<&str>, window: &Fault) {
    let origin = log.timestamp(origin);
    let line = stormbreak_measure::line::Disturbance {
        lane: lane.map(str::to_owned),
        to: Some(origin.after(window.to)),
        failure_rate: window.failure_rate,
        slowdown: window.slowdown,
        ..Default::default()
    };
    log.write(origin.after(window.from), &line);
}
