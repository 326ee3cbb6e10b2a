//! One service as a whole: its lanes, and the faults that hold for all of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use anyhow::ensure;
use stormbreak_measure::Repeats;
use stormbreak_measure::line::{self, DEFAULT_LANE, MOST_LANES, micros};
use stormbreak_scenario::{Fault, Service, mode_key};
use stormbreak_service::log::Log;
use stormbreak_service::wire::ServiceStatus;
use stormbreak_service::{Lifecycle, Metrics};

use crate::config::Config;
use crate::faults::Faults;
use crate::graph::Graph;
use crate::hops::Hops;
use crate::lane::{Answers, Engine, Lane};
use crate::visit::Register;

#[derive(Debug)]
pub(crate) struct Site {
    config: Arc<Config>,
    /// Its place among the services.
    pub(crate) index: usize,
    /// `None` if it is the only one.
    graph: Option<Arc<Graph>>,
    /// The faults that it started with.
    usual: Faults,
    engine: Engine,
    log: Log,
    metrics: Metrics,
    repeats: Mutex<Repeats>,
    state: RwLock<State>,
}

#[derive(Debug)]
struct State {
    lanes: HashMap<String, Arc<Lane>>,
    faults: Arc<Faults>,
    outage: Option<Fault>,
    slowdown: Option<Fault>,
    /// Its workers and capacity under `faults`, which take the whole graph to work out.
    size: OnceLock<(Option<u32>, Option<f64>)>,
}

impl Site {
    pub(crate) fn new(
        config: &Arc<Config>,
        index: usize,
        graph: Option<&Arc<Graph>>,
        engine: &Engine,
        log: &Log,
    ) -> anyhow::Result<Arc<Self>> {
        let usual = config.faults_of(index);
        let site = Arc::new(Self {
            state: RwLock::new(State {
                lanes: HashMap::new(),
                faults: Arc::new(usual.clone()),
                outage: None,
                slowdown: None,
                size: OnceLock::new(),
            }),
            config: config.clone(),
            index,
            graph: graph.cloned(),
            usual,
            engine: engine.clone(),
            log: log.clone(),
            metrics: Metrics::default(),
            repeats: Mutex::default(),
        });
        if graph.is_none() {
            site.lane(DEFAULT_LANE)?;
        }
        Ok(site)
    }

    fn service(&self) -> &Service {
        &self.config.topology.services[self.index]
    }

    /// Its name, if it is one of several services.
    pub(crate) fn name(&self) -> Option<&str> {
        self.graph.as_ref().map(|_| &*self.service().name)
    }

    /// Whether it is one of several services, and one of those or a client has that name.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.graph.as_ref().is_some_and(|graph| graph.knows(name))
    }

    /// How often it has lately had `request`, this time included.
    pub(crate) fn attempt_of(&self, request: impl Hash) -> u32 {
        self.repeats
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .attempt(request)
    }

    pub(crate) fn forwards(&self) -> bool {
        self.engine.forwards
    }

    pub(crate) fn lifecycle(&self) -> &Lifecycle {
        &self.engine.lifecycle
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lane of that name, opened if it is new and there is room for another.
    pub(crate) fn lane(&self, name: &str) -> anyhow::Result<Arc<Lane>> {
        if let Some(lane) = self.read().lanes.get(name) {
            return Ok(lane.clone());
        }
        let hops = self
            .graph
            .as_ref()
            .map(|graph| graph.hops(name, self.index));
        let hops = hops.transpose()?;
        let topology = hops.as_ref().map_or(&self.config.topology, Hops::topology);
        let mut service = topology.services[self.index].clone();
        if let Some(&shield) = self.config.shields.get(&mode_key(name)) {
            service.spec.shield = shield;
        }

        let mut state = self.write();
        if let Some(lane) = state.lanes.get(name) {
            return Ok(lane.clone());
        }
        ensure!(
            state.lanes.len() < MOST_LANES,
            "takes at most {MOST_LANES} different lanes"
        );
        let register = Register::new(name, self.name(), &self.log, &self.metrics);
        let lane = Lane::new(register, &service, self.index, hops, &self.engine);
        let answers = self.apply(&state, &lane);
        state.lanes.insert(name.to_owned(), lane.clone());
        drop(state);
        answers.send();
        lane.start();
        Ok(lane)
    }

    /// A copy, since a lane may wake callers whenever it is used.
    pub(crate) fn lanes(&self) -> HashMap<String, Arc<Lane>> {
        self.read().lanes.clone()
    }

    fn apply(&self, state: &State, lane: &Arc<Lane>) -> Answers {
        let scheduled = self.service().faults.iter().cloned();
        let windows = scheduled
            .chain(state.outage.clone())
            .chain(state.slowdown.clone());
        // A mode may have a failure rate of its own, which holds until another is asked for.
        let asked = Some(state.faults.failure_rate).filter(|&it| it != self.usual.failure_rate);
        lane.set_faults(&state.faults, asked, windows.collect())
    }

    /// Passes a change on to every lane. That is done under the lock, so that all lanes see
    /// racing changes in the same order.
    fn publish(&self, state: RwLockWriteGuard<'_, State>) {
        let lanes = state.lanes.values();
        let answers: Vec<_> = lanes.map(|lane| self.apply(&state, lane)).collect();
        drop(state);
        answers.into_iter().for_each(Answers::send);
    }

    pub(crate) fn faults(&self) -> Faults {
        Faults::clone(&self.read().faults)
    }

    /// Replaces the fault settings. Any that are worse than at the start make a disturbance.
    pub(crate) fn set_faults(&self, faults: Faults) {
        let (usual, service) = (&self.usual, || self.name().map(str::to_owned));
        let disturbance = |faults: &Faults| {
            let failure_rate = Some(faults.failure_rate).filter(|&now| now > usual.failure_rate);
            let slowdown = Some(faults.slowdown).filter(|&now| now > usual.slowdown);
            failure_rate.or(slowdown).map(|_| line::Disturbance {
                service: service(),
                failure_rate,
                slowdown,
                ..Default::default()
            })
        };
        let mut state = self.write();
        let now = self.log.now();
        if disturbance(&state.faults).is_some() {
            self.log
                .write(now, &line::DisturbanceEnd { service: service() });
        }
        if let Some(line) = disturbance(&faults) {
            // Strictly after that end, so that the order of the two lines does not matter.
            self.log.write(now.after(Duration::from_micros(1)), &line);
        }
        if faults.capacity != state.faults.capacity {
            state.size.take();
        }
        state.faults = Arc::new(faults);
        self.publish(state);
    }

    /// Fails everything from now, for `length` or until an earlier outage ends if that is later.
    pub(crate) fn start_outage(&self, length: Duration) {
        let mut state = self.write();
        let from = self.engine.origin.elapsed();
        let mut outage = Fault::failing(from, from + length, 1.0);
        self.log_window(&self.log, None, &outage);
        outage.to = outage
            .to
            .max(state.outage.as_ref().map_or(from, |earlier| earlier.to));
        state.outage = Some(outage);
        self.publish(state);
    }

    /// Slows service from now, for `length`, in place of any earlier slowdown of this kind.
    pub(crate) fn start_slowdown(&self, length: Duration, factor: f64) {
        let mut state = self.write();
        let from = self.engine.origin.elapsed();
        let slowdown = Fault::slow(from, from + length, factor);
        self.log_window(&self.log, None, &slowdown);
        state.slowdown = Some(slowdown);
        self.publish(state);
    }

    /// Logs its scheduled faults, for one lane or for all.
    pub(crate) fn log_schedule(&self, log: &Log, lane: Option<&str>) {
        for window in &self.service().faults {
            self.log_window(log, lane, window);
        }
    }

    fn log_window(&self, log: &Log, lane: Option<&str>, window: &Fault) {
        let origin = log.timestamp(self.engine.origin);
        let line = line::Disturbance {
            lane: lane.map(str::to_owned),
            service: self.name().map(str::to_owned),
            to: Some(origin.after(window.to)),
            failure_rate: window.failure_rate,
            slowdown: window.slowdown,
            workers: window.workers,
            delay_us: window.delay.map(micros),
            ..Default::default()
        };
        log.write(origin.after(window.from), &line);
    }

    fn size(&self) -> (Option<u32>, Option<f64>) {
        let state = self.read();
        *state.size.get_or_init(|| {
            let mut topology = Cow::Borrowed(&self.config.topology);
            if let Some(capacity) = state.faults.capacity {
                topology.to_mut().services[self.index].spec = capacity.limit(&self.service().spec);
            }
            let workers = topology.services[self.index].spec.workers;
            (workers, topology.capacities()[self.index])
        })
    }

    pub(crate) fn status(&self) -> ServiceStatus {
        let (workers, capacity) = self.size();
        let lanes = self.lanes().into_iter();
        ServiceStatus {
            name: self.service().name.clone(),
            workers,
            capacity,
            lanes: lanes.map(|(name, lane)| (name, lane.status())).collect(),
        }
    }

    pub(crate) fn render_metrics(&self) -> String {
        let metrics = &self.metrics;
        for (name, lane) in &self.lanes() {
            let status = lane.status();
            let gauge = |metric, help| metrics.gauge(metric, help, &[("lane", name)]);
            gauge("stormbreak_backend_queue_depth", "Requests waiting.")
                .set(status.queue_depth as f64);
            gauge("stormbreak_backend_in_service", "Requests being served.")
                .set(status.in_service as f64);
        }
        self.log
            .report_losses(metrics, "stormbreak_backend_log_lines_lost_total");
        let of_hops = self.graph.as_ref().map(|graph| graph.render_metrics());
        metrics.render() + &of_hops.unwrap_or_default()
    }
}
