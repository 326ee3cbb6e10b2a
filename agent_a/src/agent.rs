//! The standalone agent: a lane for every mode, behind HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use stormbreak_caller::{Addresses, Caller};
use stormbreak_scenario::Scenario;
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Lifecycle, Listener};

use crate::backends::Backends;
use crate::modes::Modes;

/// What a standalone agent is like.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where the services are. It calls only its client's, which must be among them.
    pub addresses: Addresses,
    /// Where its limits and custom modes come from. It stands in for the first client.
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
        let topology = config.scenario.topology();
        let target = config.addresses.only([topology.hops[0].to]);
        let caller = Caller::new("agent_a", &target, config.sockets, log)?;
        let backends = Arc::new(Backends::new(topology, &config.addresses)?);
        let modes = Modes::open(&caller, config.scenario, &config.default_mode)?;
        let router = crate::routes::router(caller.clone(), Arc::new(modes), backends, guard);
        stormbreak_service::standalone::announce("agent_a", None, &listener, guard, log);
        stormbreak_service::serve(listener, router, caller.lifecycle(), log);
        Ok(Self(caller.lifecycle().clone()))
    }

    /// Stops serving, giving the calls in flight up to `grace` to end.
    pub async fn stop(self, grace: Duration) {
        self.0.stop(grace).await;
    }
}
