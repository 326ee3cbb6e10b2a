//! One mode's side of the caller: its policy states, and its window of recent attempts.

use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use axum::http::HeaderValue;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use stormbreak::http::Retry;
use stormbreak::unstable::Time;
use stormbreak::{Policy, Settings, SettingsError, Snapshot};
use stormbreak_dirb::{Controller, Telemetry, Window};
use stormbreak_measure::line;
use stormbreak_scenario::{self as scenario, Driver, PolicyMap, Scenario, nanos};
use stormbreak_service::log::Log;
use stormbreak_service::wire;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::Caller;
use crate::attempt::Recorder;
use crate::meters::Meters;
use crate::tally::Tally;

/// A mode that calls can be made in.
#[derive(Debug)]
pub struct Lane {
    pub(crate) name: String,
    pub(crate) header: HeaderValue,
    pub(crate) clients: Vec<String>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) meters: Meters,
    pub(crate) tally: Tally,
    map: PolicyMap,
    states: Vec<State>,
    /// The settings as last given. A controller may have moved the budget since.
    settings: Mutex<Settings>,
    window: Mutex<Window>,
    origin: Instant,
    policy_logged: Once,
}

/// One policy, and the client that calls through it.
#[derive(Debug)]
pub(crate) struct State {
    pub(crate) policy: Policy,
    pub(crate) client: ClientWithMiddleware,
    pub(crate) driver: Driver,
    pub(crate) pinned: bool,
}

/// Checks that this build can run every policy of `lane`.
///
/// # Errors
///
/// If one is another crate's and the feature `peers` is off.
pub fn check_available(scenario: &Scenario, lane: &scenario::Lane) -> anyhow::Result<()> {
    for state in scenario.policy_map(lane)?.states() {
        if let (Driver::Peer(peer), false) = (state.driver, cfg!(feature = "peers")) {
            let mode = scenario::NamedMode::Peer(peer);
            anyhow::bail!("the mode `{mode}` needs a build with `--features peers`");
        }
    }
    Ok(())
}

impl Lane {
    /// Opens `lane` of `scenario`, with times that count from `origin`.
    ///
    /// # Errors
    ///
    /// If this build cannot run it.
    pub fn open(
        caller: &Arc<Caller>,
        scenario: &Scenario,
        lane: &scenario::Lane,
        origin: Instant,
    ) -> anyhow::Result<Arc<Self>> {
        check_available(scenario, lane)?;
        let map = scenario.policy_map(lane)?;
        let states = map.states().iter().map(|state| {
            let policy = state.settings.build()?;
            let client = ClientBuilder::new(caller.http.clone())
                .with(Retry::new(policy.clone()).per_destination(false))
                .with(Recorder)
                .build();
            Ok(State {
                policy,
                client,
                driver: state.driver,
                pinned: state.pinned,
            })
        });
        let opened = Arc::new(Self {
            name: lane.name.clone(),
            header: wire::encode_name(&lane.name),
            clients: scenario.clients.iter().map(|c| c.name.clone()).collect(),
            caller: caller.clone(),
            meters: Meters::new(&caller.metrics, &lane.name),
            tally: Tally::default(),
            states: states.collect::<Result<_, SettingsError>>()?,
            map,
            settings: Mutex::new(lane.settings.clone()),
            window: Mutex::default(),
            origin,
            policy_logged: Once::new(),
        });
        if opened
            .states
            .iter()
            .any(|state| state.driver == Driver::Dirb)
        {
            let lane = opened.clone();
            caller.lifecycle.spawn(async move {
                tokio::select! {
                    () = lane.retune() => {}
                    () = lane.caller.lifecycle.stopping() => {}
                }
            });
        }
        Ok(opened)
    }

    /// The mode's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether any budget or gate counts a call as its own. None should once all have ended.
    pub fn holds_permits(&self) -> bool {
        self.states.iter().any(|state| {
            let Snapshot { budget, gate, .. } = state.policy.snapshot();
            [
                budget.in_flight,
                budget.active_retries,
                gate.in_flight,
                gate.waiting,
            ] != [0; 4]
        })
    }

    pub(crate) fn state(&self, client: u32, instance: u32) -> &State {
        &self.states[self.map.state_of(client, instance)]
    }

    fn policies(&self) -> impl Iterator<Item = &Policy> + Clone {
        let unpinned = self.states.iter().filter(|state| !state.pinned);
        unpinned.map(|state| &state.policy)
    }

    pub(crate) fn time(&self, instant: Instant) -> Time {
        Time::from_nanos(nanos(instant.saturating_duration_since(self.origin)))
    }

    pub(crate) fn window(&self) -> MutexGuard<'_, Window> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn telemetry(&self) -> Telemetry {
        self.window()
            .telemetry(self.time(Instant::now()), self.policies())
    }

    pub(crate) fn settings(&self) -> Settings {
        let given = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        self.in_force(&given)
    }

    fn in_force(&self, given: &Settings) -> Settings {
        self.policies()
            .next()
            .map_or_else(|| given.clone(), Policy::settings)
    }

    /// Lays `changes` over the settings in force, keeping each policy's state.
    pub(crate) fn change(&self, changes: &Settings) -> Result<Settings, SettingsError> {
        let mut given = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        let settings = self.in_force(&given).overlay(changes).build()?.settings();
        self.policies()
            .try_for_each(|policy| policy.update(&settings))?;
        given.clone_from(&settings);
        drop(given);
        self.policy_logged.call_once(|| {});
        self.log_policy(&self.caller.log);
        Ok(settings)
    }

    /// Writes the lane's settings to `log`.
    pub fn log_policy(&self, log: &Log) {
        let line = line::Policy {
            lane: self.name.clone(),
            policy: serde_json::json!(self.settings()),
        };
        log.write(log.now(), &line);
    }

    /// A mode that is never used stays out of the log.
    pub(crate) fn log_policy_once(&self) {
        self.policy_logged
            .call_once(|| self.log_policy(&self.caller.log));
    }

    async fn retune(&self) {
        let steered = self
            .states
            .iter()
            .filter(|state| state.driver == Driver::Dirb);
        let policies = steered.map(|state| &state.policy);
        let mut controller = Controller::shipped();
        let mut ticks = interval_at(self.origin + controller.period(), controller.period());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut last = None;
        let log = &self.caller.log;
        loop {
            ticks.tick().await;
            let now = self.time(Instant::now());
            match controller.retune(&self.window(), now, policies.clone()) {
                Ok(decision) if self.policy_logged.is_completed() && last != Some(decision) => {
                    last = Some(decision);
                    let line = line::Budget {
                        lane: self.name.clone(),
                        decision: serde_json::json!(decision),
                    };
                    log.write(log.now(), &line);
                }
                Ok(_) => {}
                Err(error) => log.warn(format!("the controller's budget was refused: {error}")),
            }
        }
    }
}
