//! One mode's side of the caller: its policies, and what watches and steers them.

use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use axum::http::HeaderValue;
use stormbreak::unstable::Time;
use stormbreak::{Settings, SettingsError};
use stormbreak_dirb::{Steering, Telemetry};
use stormbreak_measure::Outline;
use stormbreak_measure::line::{self, Part};
use stormbreak_scenario::{self as scenario, Policies, nanos};
use stormbreak_service::log::Log;
use stormbreak_service::wire;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::caller::{Caller, Target};
use crate::meters::Meters;
use crate::modes::check_available;
use crate::tally::Tally;

/// A mode that calls can be made in.
#[derive(Debug)]
pub struct Lane {
    pub(crate) header: HeaderValue,
    pub(crate) plan: scenario::Lane,
    pub(crate) draws_hops: bool,
    drops_losers: Vec<bool>,
    /// Whether some service has to tell a caller that timed out from one whose hedge won.
    pub(crate) tells_patience: bool,
    pub(crate) caller: Arc<Caller>,
    pub(crate) meters: Meters,
    pub(crate) tally: Tally,
    pub(crate) policies: Policies,
    /// Changes of settings take turns, so that none undoes another. A change wakes calls, so a
    /// turn is awaited: no waker can block on it.
    turn: Semaphore,
    steering: Mutex<Steering>,
    origin: Instant,
    introduced: Once,
}

impl Lane {
    /// Opens `lane`, with times that count from `origin`.
    ///
    /// # Errors
    ///
    /// If this build cannot run it.
    pub fn open(
        caller: &Arc<Caller>,
        lane: &scenario::Lane,
        origin: Instant,
    ) -> anyhow::Result<Arc<Self>> {
        check_available(lane)?;
        let policies = Policies::new(lane)?;
        let mut steering = Steering::new(lane, &policies);
        steering.watch();
        let period = steering.period();
        let drops_losers = lane.drops_losers();
        let opened = Arc::new(Self {
            header: wire::encode_name(&lane.name),
            plan: lane.clone(),
            draws_hops: lane.topology.draws_hops(),
            tells_patience: lane.topology.is_graph() && drops_losers.contains(&true),
            drops_losers,
            caller: caller.clone(),
            meters: Meters::new(&caller.metrics, &lane.name),
            tally: Tally::default(),
            policies,
            turn: Semaphore::new(1),
            steering: Mutex::new(steering),
            origin,
            introduced: Once::new(),
        });
        if let Some(period) = period {
            let lane = opened.clone();
            caller.lifecycle.spawn(async move {
                tokio::select! {
                    () = lane.retune(period) => {}
                    () = lane.caller.lifecycle.stopping() => {}
                }
            });
        }
        Ok(opened)
    }

    /// The mode's name.
    pub fn name(&self) -> &str {
        &self.plan.name
    }

    /// What it runs.
    pub fn plan(&self) -> &scenario::Lane {
        &self.plan
    }

    /// Its running totals.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    /// Whether any budget or gate counts a call as its own. None should once all have ended.
    pub fn holds_permits(&self) -> bool {
        self.policies.hold_permits()
    }

    /// The name of the client or service that makes `hop`.
    pub(crate) fn client_of(&self, hop: u32) -> &str {
        &self.plan.topology.hops[hop as usize].from
    }

    /// Whether a call on `hop` that is dropped may have been made for a request that lost to a
    /// hedge.
    pub(crate) fn may_lose(&self, hop: u32) -> bool {
        (self.plan.topology.hops[hop as usize].caller).is_some_and(|it| self.drops_losers[it])
    }

    pub(crate) fn target_of(&self, hop: u32) -> &Target {
        self.caller.target(self.plan.topology.hops[hop as usize].to)
    }

    /// Writes a line about a call on `hop`.
    pub(crate) fn log_on(&self, hop: u32, at: Instant, body: impl line::Body) {
        let (topology, log) = (&self.plan.topology, &self.caller.log);
        let hop = &topology.hops[hop as usize];
        let ends = || line::Ends::new(Some(&hop.from), &topology.services[hop.to].name);
        log.write_on(log.timestamp(at), topology.is_graph().then(ends), body);
    }

    pub(crate) fn time(&self, instant: Instant) -> Time {
        Time::from_nanos(nanos(instant.saturating_duration_since(self.origin)))
    }

    pub(crate) fn steering(&self) -> MutexGuard<'_, Steering> {
        self.steering.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The clients' recent attempts, as a controller would see them.
    pub fn telemetry(&self) -> Option<Telemetry> {
        self.steering().telemetry(self.time(Instant::now()))
    }

    /// The first client's settings in force, whose budget a controller may have moved.
    pub fn settings(&self) -> Settings {
        self.policies.for_call(0, 0).0.settings()
    }

    /// Lays `changes` over those, keeping each policy's state. No other hop is touched.
    ///
    /// # Errors
    ///
    /// If the result makes no sense.
    pub async fn change(&self, changes: &Settings) -> Result<Settings, SettingsError> {
        let _turn = self.turn.acquire().await;
        let settings = self.settings().overlay(changes).build()?.settings();
        for policy in &self.policies.all()[self.policies.places_of(0)] {
            policy.update(&settings)?;
        }
        self.log_change(&settings);
        Ok(settings)
    }

    /// Where there are several services, the lane's settings still hold for the other hops.
    fn log_change(&self, settings: &Settings) {
        let (log, mut plan) = (&self.caller.log, self.plan.clone());
        plan.hops[0].settings = settings.clone();
        if plan.topology.is_graph() {
            self.introduce();
        } else {
            plan.settings = settings.clone();
            (self.introduced).call_once(|| self.log_outline(log, is_a_client));
            self.log_settings(log, settings);
        }
        let is_first_hop = |part: &Part| matches!(part, Part::Hop(hop) if hop.index == 0);
        if let Some(part) = outline(&plan, is_a_client).into_iter().find(is_first_hop) {
            // Strictly after the line that it replaces.
            log.write(log.now().after(Duration::from_micros(1)), &part);
        }
    }

    /// Writes the mode's settings and the lane's outline to `log`.
    pub fn describe(&self, log: &Log) {
        // A client's own limits are in the outline, and are not the mode's.
        let plan = &self.plan;
        let is_the_modes =
            !plan.topology.is_graph() && plan.hops.iter().all(|it| it.settings == plan.settings);
        match is_the_modes {
            true => self.log_settings(log, &self.settings()),
            false => self.log_settings(log, &self.plan.settings),
        }
        self.log_outline(log, is_a_client);
    }

    /// Describes the lane in its own log, once. A mode that is never used stays out of it.
    pub fn introduce(&self) {
        (self.introduced).call_once(|| self.describe(&self.caller.log));
    }

    /// Writes the lane's services and hops to `log`. `runs` says whether this agent runs the
    /// service at a place, or with `None` the clients.
    pub fn log_outline(&self, log: &Log, runs: impl Fn(Option<usize>) -> bool) {
        for part in outline(&self.plan, runs) {
            log.write(log.now(), &part);
        }
    }

    fn log_settings(&self, log: &Log, settings: &Settings) {
        let line = line::Policy {
            lane: self.plan.name.clone(),
            policy: serde_json::json!(settings),
        };
        log.write(log.now(), &line);
    }

    async fn retune(&self, period: Duration) {
        let mut ticks = interval_at(self.origin + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut last = None;
        let log = &self.caller.log;
        loop {
            ticks.tick().await;
            let _turn = self.turn.acquire().await;
            let retunings = self.steering().decide(self.time(Instant::now()));
            for retuning in retunings {
                let is_logged = !retuning.pinned && self.introduced.is_completed();
                if let Err(error) = retuning.apply() {
                    log.warn(format!("the controller's budget was refused: {error}"));
                } else if is_logged && last.replace(retuning.decision) != Some(retuning.decision) {
                    let line = line::Budget {
                        lane: self.plan.name.clone(),
                        decision: serde_json::json!(retuning.decision),
                    };
                    log.write(log.now(), &line);
                }
            }
        }
    }
}

fn is_a_client(service: Option<usize>) -> bool {
    service.is_none()
}

/// The lines of an outline, in which what an agent `runs` is marked as its own, with its hops.
fn outline(plan: &scenario::Lane, runs: impl Fn(Option<usize>) -> bool) -> Vec<Part> {
    let mut parts: Vec<_> = line::outline(Some(&plan.name), &Outline::of_lane(plan)).collect();
    for part in &mut parts {
        match part {
            Part::Service(line) => line.own = runs(Some(line.index as usize)),
            Part::Hop(line) => line.own = runs(plan.topology.hops[line.index as usize].caller),
        }
    }
    parts
}
