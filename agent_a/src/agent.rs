//! The standalone agent: a lane for every mode, behind HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use stormbreak_scenario::Scenario;
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Lifecycle, Listener};

use crate::caller::Caller;
use crate::modes::Modes;

/// What a standalone agent is like.
#[derive(Clone, Debug)]
pub struct Config {
    /// The one URL that it calls.
    pub target: Url,
    /// Where its limits and custom modes come from. It has a single client.
    pub scenario: Scenario,
    /// The mode of a request that names none.
    pub default_mode: String,
    /// The most attempts in flight.
    pub sockets: usize,
}

/// A running caller.
#[derive(Debug)]
pub struct AgentA(Lifecycle);

impl AgentA {
    /// Starts serving.
    ///
    /// # Errors
    ///
    /// If the default mode cannot be run.
    pub fn start(
        listener: Listener,
        config: Config,
        guard: &Guard,
        log: &Log,
    ) -> anyhow::Result<Self> {
        let caller = Caller::new(config.target, config.sockets, log)?;
        let modes = Modes::open(&caller, config.scenario, &config.default_mode)?;
        let router = crate::routes::router(caller.clone(), Arc::new(modes), guard)?;
        stormbreak_service::standalone::announce("agent_a", &listener, guard, log);
        stormbreak_service::serve(listener, router, &caller.lifecycle, log);
        Ok(Self(caller.lifecycle.clone()))
    }

    /// Stops serving, giving the calls in flight up to `grace` to end.
    pub async fn stop(self, grace: Duration) {
        self.0.stop(grace).await;
    }
}
