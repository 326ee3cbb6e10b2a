//! Stormbreak's failing backend.
//!
//! Internal: this API may change in any release.

mod answer;
mod args;
mod capacity;
mod config;
mod faults;
mod lane;
mod routes;
mod site;
mod visit;

use std::sync::Arc;
use std::time::Duration;

use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Listener};
use tokio::time::Instant;

pub use args::BackendArgs;
pub use config::Config;
use site::Site;
pub use site::log_window;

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
        let site = Site::new(config, origin, log.clone());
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
        self.0.stop(grace).await;
    }
}
