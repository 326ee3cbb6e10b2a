//! The backend as a whole: its lanes, and the faults that hold for all of them.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use stormbreak_measure::line::{self, DEFAULT_LANE};
use stormbreak_scenario::Fault;
use stormbreak_service::log::Log;
use stormbreak_service::{Lifecycle, Metrics};
use tokio::time::Instant;

use crate::lane::Lane;
use crate::visit::Register;
use crate::{Config, Faults};

pub(crate) const MAX_LANES: usize = 256;

#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) lifecycle: Lifecycle,
    config: Config,
    origin: Instant,
    log: Log,
    metrics: Metrics,
    state: RwLock<State>,
}

#[derive(Debug)]
struct State {
    lanes: HashMap<String, Arc<Lane>>,
    faults: Arc<Faults>,
    outage: Option<Fault>,
    slowdown: Option<Fault>,
}

impl Site {
    pub(crate) fn new(
        config: Config,
        origin: Instant,
        lifecycle: Lifecycle,
        log: Log,
    ) -> Arc<Self> {
        let site = Arc::new(Self {
            state: RwLock::new(State {
                lanes: HashMap::new(),
                faults: Arc::new(config.faults.clone()),
                outage: None,
                slowdown: None,
            }),
            metrics: Metrics::default(),
            lifecycle,
            config,
            origin,
            log,
        });
        site.lane(DEFAULT_LANE);
        site
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lane of that name, opened if it is new. `None` if there is no room for another.
    pub(crate) fn lane(&self, name: &str) -> Option<Arc<Lane>> {
        if let Some(lane) = self.read().lanes.get(name) {
            return Some(lane.clone());
        }
        let mut state = self.write();
        if !state.lanes.contains_key(name) && state.lanes.len() < MAX_LANES {
            let lane = self.open_lane(name);
            lane.set_faults(&state.faults, self.windows(&state));
            state.lanes.insert(name.to_owned(), lane);
        }
        state.lanes.get(name).cloned()
    }

    fn open_lane(&self, name: &str) -> Arc<Lane> {
        let register = Register::new(name, &self.log, &self.metrics);
        let Config { backend, seed, .. } = &self.config;
        let lane = Arc::new(Lane::new(register, backend, *seed, self.origin));
        let (timer, lifecycle) = (lane.clone(), self.lifecycle.clone());
        // Stopping does not wait for this task: work that no caller waits for can be given up.
        tokio::spawn(async move {
            tokio::select! {
                () = timer.keep_time() => {}
                () = lifecycle.cut_off() => timer.drop_all_work(),
            }
        });
        lane
    }

    fn windows(&self, state: &State) -> Vec<Fault> {
        self.config
            .windows
            .iter()
            .copied()
            .chain(state.outage)
            .chain(state.slowdown)
            .collect()
    }

    fn apply(&self, state: &State) {
        for lane in state.lanes.values() {
            lane.set_faults(&state.faults, self.windows(state));
        }
    }

    pub(crate) fn faults(&self) -> Faults {
        Faults::clone(&self.read().faults)
    }

    /// Replaces the fault settings. Any that are worse than at the start make a disturbance.
    pub(crate) fn set_faults(&self, faults: Faults) {
        let usual = &self.config.faults;
        let disturbance = |faults: &Faults| {
            let failure_rate = Some(faults.failure_rate).filter(|&now| now > usual.failure_rate);
            let slowdown = Some(faults.slowdown).filter(|&now| now > usual.slowdown);
            failure_rate.or(slowdown).map(|_| line::Disturbance {
                failure_rate,
                slowdown,
                ..Default::default()
            })
        };
        let mut state = self.write();
        let now = self.log.now();
        if disturbance(&state.faults).is_some() {
            self.log.write(now, &line::DisturbanceEnd {});
        }
        if let Some(line) = disturbance(&faults) {
            // Strictly after that end, so that the order of the two lines does not matter.
            self.log.write(now.after(Duration::from_micros(1)), &line);
        }
        state.faults = Arc::new(faults);
        self.apply(&state);
    }

    /// Fails everything from now, for `length` or until an earlier outage ends if that is later.
    pub(crate) fn start_outage(&self, length: Duration) {
        let mut state = self.write();
        let from = self.origin.elapsed();
        let mut outage = Fault::failing(from, from + length, 1.0);
        crate::log_window(&self.log, self.origin, None, &outage);
        outage.to = outage
            .to
            .max(state.outage.map_or(from, |earlier| earlier.to));
        state.outage = Some(outage);
        self.apply(&state);
    }

    /// Slows service from now, for `length`, in place of any earlier slowdown of this kind.
    pub(crate) fn start_slowdown(&self, length: Duration, factor: f64) {
        let mut state = self.write();
        let from = self.origin.elapsed();
        let slowdown = Fault::slow(from, from + length, factor);
        crate::log_window(&self.log, self.origin, None, &slowdown);
        state.slowdown = Some(slowdown);
        self.apply(&state);
    }

    pub(crate) fn drop_all_work(&self) {
        self.read()
            .lanes
            .values()
            .for_each(|lane| lane.drop_all_work());
    }

    pub(crate) fn render_metrics(&self) -> String {
        let metrics = &self.metrics;
        for (name, lane) in &self.read().lanes {
            let (waiting, in_service) = lane.occupancy();
            let gauge = |metric, help| metrics.gauge(metric, help, &[("lane", name)]);
            gauge("stormbreak_backend_queue_depth", "Requests waiting.").set(waiting as f64);
            gauge("stormbreak_backend_in_service", "Requests being served.").set(in_service as f64);
        }
        self.log
            .report_losses(metrics, "stormbreak_backend_log_lines_lost_total");
        metrics.render()
    }
}
