//! The backend as a whole: its lanes, and the faults that hold for all of them.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use stormbreak_measure::line::{self, DEFAULT_LANE};
use stormbreak_scenario::Fault;
use stormbreak_service::log::Log;
use stormbreak_service::{Lifecycle, Metrics};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::faults::Faults;
use crate::lane::{Answers, Lane};
use crate::visit::Register;

pub(crate) const MAX_LANES: usize = 256;

#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) lifecycle: Lifecycle,
    /// The lanes' timers. They get no grace: work that no caller waits for can be given up.
    timers: TaskTracker,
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
    pub(crate) fn new(config: Config, origin: Instant, log: Log) -> Arc<Self> {
        let site = Arc::new(Self {
            state: RwLock::new(State {
                lanes: HashMap::new(),
                faults: Arc::new(config.faults.clone()),
                outage: None,
                slowdown: None,
            }),
            metrics: Metrics::default(),
            lifecycle: Lifecycle::default(),
            timers: TaskTracker::new(),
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
        if state.lanes.contains_key(name) || state.lanes.len() >= MAX_LANES {
            return state.lanes.get(name).cloned();
        }
        let register = Register::new(name, &self.log, &self.metrics);
        let Config { backend, seed, .. } = &self.config;
        let lane = Arc::new(Lane::new(register, backend, *seed, self.origin));
        let answers = self.apply(&state, &lane);
        state.lanes.insert(name.to_owned(), lane.clone());
        drop(state);
        answers.send();

        let (timer, lifecycle) = (lane.clone(), self.lifecycle.clone());
        self.timers.spawn(async move {
            tokio::select! {
                () = timer.keep_time() => {}
                () = lifecycle.cut_off() => timer.drop_all_work(),
            }
        });
        Some(lane)
    }

    /// A copy, since a lane may wake callers whenever it is used.
    fn lanes(&self) -> HashMap<String, Arc<Lane>> {
        self.read().lanes.clone()
    }

    fn apply(&self, state: &State, lane: &Lane) -> Answers {
        let scheduled = self.config.windows.iter().cloned();
        let windows = scheduled
            .chain(state.outage.clone())
            .chain(state.slowdown.clone());
        lane.set_faults(&state.faults, windows.collect())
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
            self.log.write(now, &line::DisturbanceEnd::default());
        }
        if let Some(line) = disturbance(&faults) {
            // Strictly after that end, so that the order of the two lines does not matter.
            self.log.write(now.after(Duration::from_micros(1)), &line);
        }
        state.faults = Arc::new(faults);
        self.publish(state);
    }

    /// Fails everything from now, for `length` or until an earlier outage ends if that is later.
    pub(crate) fn start_outage(&self, length: Duration) {
        let mut state = self.write();
        let from = self.origin.elapsed();
        let mut outage = Fault::failing(from, from + length, 1.0);
        log_window(&self.log, self.origin, None, &outage);
        outage.to = outage
            .to
            .max(state.outage.as_ref().map_or(from, |earlier| earlier.to));
        state.outage = Some(outage);
        self.publish(state);
    }

    /// Slows service from now, for `length`, in place of any earlier slowdown of this kind.
    pub(crate) fn start_slowdown(&self, length: Duration, factor: f64) {
        let mut state = self.write();
        let from = self.origin.elapsed();
        let slowdown = Fault::slow(from, from + length, factor);
        log_window(&self.log, self.origin, None, &slowdown);
        state.slowdown = Some(slowdown);
        self.publish(state);
    }

    /// Returns once every request has been written down, so that the log can be closed.
    pub(crate) async fn stop(&self, grace: Duration) {
        self.lifecycle.stop(grace).await;
        self.timers.close();
        self.timers.wait().await;
        // Requests can still arrive after a lane's timer has ended.
        self.lanes().values().for_each(|lane| lane.drop_all_work());
    }

    pub(crate) fn render_metrics(&self) -> String {
        let metrics = &self.metrics;
        for (name, lane) in &self.lanes() {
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

/// Logs a fault window, whose times count from `origin`, for one lane or for all.
pub fn log_window(log: &Log, origin: Instant, lane: Option<&str>, window: &Fault) {
    let origin = log.timestamp(origin);
    let line = line::Disturbance {
        lane: lane.map(str::to_owned),
        to: Some(origin.after(window.to)),
        failure_rate: window.failure_rate,
        slowdown: window.slowdown,
        ..Default::default()
    };
    log.write(origin.after(window.from), &line);
}
