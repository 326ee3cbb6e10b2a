//! One mode's side of the caller: its policies, and what watches and steers them.

use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use axum::http::HeaderValue;
use stormbreak::unstable::Time;
use stormbreak::{Policy, Settings, SettingsError};
use stormbreak_dirb::{Steering, Telemetry};
use stormbreak_measure::line;
use stormbreak_scenario::{self as scenario, Policies, nanos};
use stormbreak_service::log::Log;
use stormbreak_service::wire;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::caller::Caller;
use crate::meters::Meters;
use crate::tally::Tally;

/// A mode that calls can be made in.
#[derive(Debug)]
pub struct Lane {
    pub(crate) header: HeaderValue,
    pub(crate) plan: scenario::Lane,
    pub(crate) caller: Arc<Caller>,
    pub(crate) meters: Meters,
    pub(crate) tally: Tally,
    pub(crate) policies: Policies,
    /// Changes of settings take turns, so that none undoes another. A change wakes calls, so a
    /// turn is awaited: no waker can block on it.
    turn: Semaphore,
    steering: Mutex<Steering>,
    origin: Instant,
    policy_logged: Once,
}

/// Checks that this build can run every policy of `lane`.
///
/// # Errors
///
/// If one is another crate's and the feature `peers` is off.
pub fn check_available(lane: &scenario::Lane) -> anyhow::Result<()> {
    if let (Some(mode), false) = (lane.peer(), cfg!(feature = "peers")) {
        anyhow::bail!("the mode `{mode}` needs a build with `--features peers`");
    }
    Ok(())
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
        let opened = Arc::new(Self {
            header: wire::encode_name(&lane.name),
            plan: lane.clone(),
            caller: caller.clone(),
            meters: Meters::new(&caller.metrics, &lane.name),
            tally: Tally::default(),
            policies,
            turn: Semaphore::new(1),
            steering: Mutex::new(steering),
            origin,
            policy_logged: Once::new(),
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

    /// Whether any budget or gate counts a call as its own. None should once all have ended.
    pub fn holds_permits(&self) -> bool {
        self.policies.hold_permits()
    }

    /// The name of the client that makes `hop`.
    pub(crate) fn client_of(&self, hop: u32) -> &str {
        &self.plan.topology.hops[hop as usize].from
    }

    /// The policies of the lane's own mode, which leaves out those of pinned hops.
    fn own_policies(&self) -> Arc<[Policy]> {
        self.steering().policies().clone()
    }

    pub(crate) fn time(&self, instant: Instant) -> Time {
        Time::from_nanos(nanos(instant.saturating_duration_since(self.origin)))
    }

    pub(crate) fn steering(&self) -> MutexGuard<'_, Steering> {
        self.steering.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn telemetry(&self) -> Option<Telemetry> {
        self.steering().telemetry(self.time(Instant::now()))
    }

    /// The settings in force, whose budget a controller may have moved.
    pub(crate) fn settings(&self) -> Settings {
        self.own_policies()
            .first()
            .map_or_else(|| self.plan.settings.clone(), Policy::settings)
    }

    /// Lays `changes` over the settings in force, keeping each policy's state.
    pub(crate) async fn change(&self, changes: &Settings) -> Result<Settings, SettingsError> {
        let _turn = self.turn.acquire().await;
        let settings = self.settings().overlay(changes).build()?.settings();
        for policy in self.own_policies().iter() {
            policy.update(&settings)?;
        }
        self.policy_logged.call_once(|| {});
        self.log_policy(&self.caller.log);
        Ok(settings)
    }

    /// Writes the lane's settings to `log`.
    pub fn log_policy(&self, log: &Log) {
        let line = line::Policy {
            lane: self.plan.name.clone(),
            policy: serde_json::json!(self.settings()),
        };
        log.write(log.now(), &line);
    }

    /// A mode that is never used stays out of the log.
    pub(crate) fn log_policy_once(&self) {
        self.policy_logged
            .call_once(|| self.log_policy(&self.caller.log));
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
                let is_logged = !retuning.pinned && self.policy_logged.is_completed();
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
