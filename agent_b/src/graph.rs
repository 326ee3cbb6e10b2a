//! What the services of one process share, where a scenario has several: the connections between
//! them, and each lane's policies.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::ensure;
use stormbreak_caller::{Caller, Lane};
use stormbreak_measure::line::MOST_LANES;
use stormbreak_scenario::{self as scenario, mode_key};
use tokio::time::{Instant, sleep};

use crate::busy::Busy;
use crate::config::Config;
use crate::hops::Hops;

/// How often a run that waits to end looks whether it can.
const LOOK_EVERY: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(crate) struct Graph {
    config: Arc<Config>,
    caller: Arc<Caller>,
    origin: Instant,
    busy: Arc<Busy>,
    lanes: Mutex<HashMap<String, Arc<Lane>>>,
    /// The places of the services that this process serves.
    served: HashSet<usize>,
    /// The names of all clients and services.
    parties: HashSet<String>,
    /// Whether it writes each lane's outline. A scenario's run has written that already.
    logs_outlines: bool,
}

impl Graph {
    pub(crate) fn new(
        config: Arc<Config>,
        caller: Arc<Caller>,
        origin: Instant,
        served: HashSet<usize>,
        logs_outlines: bool,
    ) -> Self {
        let services = config.topology.services.iter().map(|it| &it.name);
        let clients = config.topology.clients().map(|(hop, _)| &hop.from);
        Self {
            parties: services.chain(clients).cloned().collect(),
            served,
            config,
            caller,
            origin,
            busy: Arc::default(),
            lanes: Mutex::default(),
            logs_outlines,
        }
    }

    /// Whether a client or service has that name.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.parties.contains(name)
    }

    /// The figures of the hops of all the services that are served here.
    pub(crate) fn render_metrics(&self) -> String {
        self.caller.metrics().render()
    }

    fn lanes(&self) -> MutexGuard<'_, HashMap<String, Arc<Lane>>> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The hops of `service` in the lane `name`, which runs the default mode if it is no mode's.
    pub(crate) fn hops(&self, name: &str, service: usize) -> anyhow::Result<Hops> {
        let (mode, seed) = (self.lane(name)?, self.config.seed);
        Ok(Hops::new(&self.caller, &self.busy, mode, service, seed))
    }

    fn lane(&self, name: &str) -> anyhow::Result<Arc<Lane>> {
        let mut lanes = self.lanes();
        if let Some(lane) = lanes.get(name) {
            return Ok(lane.clone());
        }
        ensure!(
            lanes.len() < MOST_LANES,
            "takes at most {MOST_LANES} different lanes"
        );
        let (modes, wanted) = (&self.config.modes, mode_key(name));
        let mode = modes.iter().find(|mode| mode_key(&mode.name) == wanted);
        let plan = scenario::Lane {
            name: name.to_owned(),
            ..mode.unwrap_or(&modes[0]).clone()
        };
        let lane = Lane::open(&self.caller, &plan, self.origin)?;
        lanes.insert(plan.name, lane.clone());
        drop(lanes);
        if self.logs_outlines {
            let runs = |it: Option<usize>| it.is_some_and(|it| self.served.contains(&it));
            lane.log_outline(self.caller.log(), runs);
        }
        Ok(lane)
    }

    /// Waits for a moment at which no request is making hops and none `is_coming`, and lets none
    /// start any after it.
    pub(crate) async fn end_hops(&self, is_coming: impl Fn() -> bool) {
        while !self.busy.try_end(&is_coming) {
            sleep(LOOK_EVERY).await;
        }
    }

    pub(crate) fn holds_permits(&self) -> bool {
        let lanes: Vec<_> = self.lanes().values().cloned().collect();
        lanes.iter().any(|lane| lane.holds_permits())
    }
}
