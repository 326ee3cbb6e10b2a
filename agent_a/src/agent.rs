//! The standalone agent: a lane for every mode, behind HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use stormbreak_scenario::{NamedMode, Scenario};
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Listener};
use tokio::time::Instant;

use crate::{Caller, Lane, check_available};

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
#[derive(Clone, Debug)]
pub struct AgentA {
    pub(crate) caller: Arc<Caller>,
    pub(crate) lanes: Arc<[Arc<Lane>]>,
    config: Arc<Config>,
}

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
        let caller = Caller::new(config.target.clone(), config.sockets, log)?;
        let scenario = &config.scenario;
        let own = scenario.modes.iter().map(|entry| entry.name.clone());
        let mut lanes: Vec<Arc<Lane>> = Vec::new();
        for name in NamedMode::all().map(|mode| mode.to_string()).chain(own) {
            let lane = scenario.lane(&name)?;
            let is_new = lanes.iter().all(|open| open.name != lane.name);
            if is_new && check_available(&lane).is_ok() {
                lanes.push(Lane::open(&caller, &lane, Instant::now())?);
            }
        }
        let agent = Self {
            caller,
            lanes: lanes.into(),
            config: Arc::new(config),
        };
        agent.lane(None)?;
        let router = crate::routes::router(agent.clone(), guard)?;
        stormbreak_service::standalone::announce("agent_a", &listener, guard, log);
        stormbreak_service::serve(listener, router, &agent.caller.lifecycle, log);
        Ok(agent)
    }

    /// The lane of the mode `name`, however that is spelt, or else of the default mode.
    pub(crate) fn lane(&self, name: Option<&str>) -> anyhow::Result<Arc<Lane>> {
        let scenario = &self.config.scenario;
        let wanted = scenario.lane(name.unwrap_or(&self.config.default_mode))?;
        check_available(&wanted)?;
        let lane = self.lanes.iter().find(|lane| lane.name == wanted.name);
        lane.cloned()
            .ok_or_else(|| anyhow::anyhow!("the mode `{}` is not open", wanted.name))
    }

    /// Stops serving, giving the calls in flight up to `grace` to end.
    pub async fn stop(self, grace: Duration) {
        self.caller.lifecycle.stop(grace).await;
    }
}
