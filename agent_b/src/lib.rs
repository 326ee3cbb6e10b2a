//! Stormbreak's failing backend, which can also be any service of a graph.
//!
//! Internal: this API may change in any release.

mod answer;
mod args;
mod behalf;
mod busy;
mod capacity;
mod config;
mod faults;
mod graph;
mod hops;
mod job;
mod lane;
mod network;
mod pool;
mod queue;
mod request;
mod routes;
mod shield;
mod site;
mod upstream;
mod visit;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use stormbreak_caller::Caller;
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Lifecycle, Listener, standalone};
use tokio::time::{Instant, timeout};
use tokio_util::task::TaskTracker;

pub use args::BackendArgs;
pub use config::Config;
use graph::Graph;
use lane::{Engine, Lane};
pub use network::{Network, Peers};
use site::Site;
pub use upstream::Upstream;

/// The running services of one process: a backend, or any of a scenario's services.
#[derive(Debug)]
pub struct AgentB {
    sites: Vec<Arc<Site>>,
    graph: Option<Arc<Graph>>,
    config: Arc<Config>,
    /// That of the calls between services. Each service has another, for its requests.
    calls: Lifecycle,
    tasks: TaskTracker,
}

impl AgentB {
    /// Starts the services of a scenario's run, whose scheduled faults count from `origin`. Their
    /// hops have at most `sockets` attempts in flight.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build a client.
    pub fn start(
        network: Network,
        config: Config,
        origin: Instant,
        sockets: usize,
        log: &Log,
    ) -> anyhow::Result<Self> {
        let agent = Self::new(&network, config, Some(origin), sockets, log)?;
        agent.serve(network, &Guard::default(), log);
        Ok(agent)
    }

    /// Starts services that belong to no scenario's run, and so describe themselves in the log.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build a client.
    pub fn standalone(
        network: Network,
        config: Config,
        sockets: usize,
        guard: &Guard,
        log: &Log,
    ) -> anyhow::Result<Self> {
        let agent = Self::new(&network, config, None, sockets, log)?;
        for (site, (_, listener)) in agent.sites.iter().zip(&network.listeners) {
            standalone::announce("agent_b", site.name(), listener, guard, log);
        }
        agent.log_schedule(log, None);
        agent.serve(network, guard, log);
        Ok(agent)
    }

    fn new(
        network: &Network,
        config: Config,
        start_of_run: Option<Instant>,
        sockets: usize,
        log: &Log,
    ) -> anyhow::Result<Self> {
        let served = || network.listeners.iter().map(|&(service, _)| service);
        let callees = (network.addresses).only(served().flat_map(|it| config.callees(it)));
        let caller = Caller::new("agent_b", &callees, sockets, log)?;
        let origin = start_of_run.unwrap_or_else(Instant::now);
        let (calls, tasks) = (caller.lifecycle().clone(), TaskTracker::new());
        let config = Arc::new(config);
        let graph = || {
            Graph::new(
                config.clone(),
                caller,
                origin,
                served().collect(),
                start_of_run.is_none(),
            )
        };
        let graph = config.topology.is_graph().then(graph).map(Arc::new);
        let site = |service| {
            let engine = Engine {
                origin,
                seed: config.seed,
                forwards: config.upstream.is_some(),
                lifecycle: Lifecycle::default(),
                tasks: tasks.clone(),
            };
            Site::new(&config, service, graph.as_ref(), &engine, log)
        };
        Ok(Self {
            sites: served().map(site).collect::<anyhow::Result<_>>()?,
            graph,
            config,
            calls,
            tasks,
        })
    }

    fn serve(&self, network: Network, guard: &Guard, log: &Log) {
        for (site, (_, listener)) in self.sites.iter().zip(network.listeners) {
            let router = match &self.config.upstream {
                Some(upstream) => request::forwarder(site.clone(), upstream.clone()),
                None => routes::router(site.clone(), guard),
            };
            stormbreak_service::serve(listener, router, site.lifecycle(), log);
        }
    }

    /// Serves the routes of a backend that passes every request on, apart from those of its service.
    pub fn serve_controls(&self, listener: Listener, guard: &Guard, log: &Log) {
        if let Some(site) = self.sites.first() {
            standalone::announce("agent_b's control port", None, &listener, guard, log);
            stormbreak_service::serve(
                listener,
                routes::router(site.clone(), guard),
                site.lifecycle(),
                log,
            );
        }
    }

    fn lanes(&self) -> impl Iterator<Item = Arc<Lane>> {
        self.sites
            .iter()
            .flat_map(|site| site.lanes().into_values())
    }

    /// Writes the scheduled faults to `log`, for one lane or for all.
    pub fn log_schedule(&self, log: &Log, lane: Option<&str>) {
        (self.sites.iter()).for_each(|site| site.log_schedule(log, lane));
    }

    /// Waits for a moment at which no call between services is in flight, and no backlog is about to
    /// make one. From then on, a request that would make one is dropped.
    pub async fn end_hops(&self) {
        if let Some(graph) = &self.graph {
            let is_coming = || self.lanes().any(|lane| lane.is_about_to_make_hops());
            graph.end_hops(is_coming).await;
        }
    }

    /// Whether a permit or a worker is held for a hop. None should be after
    /// [`end_hops`](Self::end_hops).
    pub fn holds_anything(&self) -> bool {
        let holds_permits = self.graph.as_ref().is_some_and(|it| it.holds_permits());
        holds_permits || self.lanes().any(|lane| lane.keeps_workers())
    }

    /// Stops serving, giving the callers who still wait up to `grace` to get their answers.
    /// Returns once every request has been written down, so that the log can be closed.
    pub async fn stop(mut self, grace: Duration) {
        // Hops go on, but one that is given up from now on is not held against its service.
        self.calls.stop(Duration::ZERO).await;
        // A service stays up for the requests that its callers are still finishing.
        let turns: HashMap<_, _> = self.config.callers_first().into_iter().zip(0..).collect();
        (self.sites).sort_by_key(|site| turns.get(&site.index).copied().unwrap_or(usize::MAX));
        let lifecycles = || self.sites.iter().map(|site| site.lifecycle());
        let in_turn = async {
            for lifecycle in lifecycles() {
                lifecycle.stop(grace).await;
            }
        };
        let _ = timeout(grace, in_turn).await;
        join_all(lifecycles().map(|it| it.stop(Duration::ZERO))).await;
        let tasks = &self.tasks;
        tasks.close();
        tasks.wait().await;
        // Requests can still arrive after a lane's timer has ended.
        self.lanes().for_each(|lane| lane.drop_all_work());
        tasks.wait().await;
    }
}
