//! The controller as a process of its own, which steers a running agent_a or Envoy over HTTP.

mod agent;
mod envoy;
mod exchange;
mod istio;

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use stormbreak_dirb::{Controller, Decision, Fallback, Model, Telemetry};
use stormbreak_measure::Knobs;
use stormbreak_report::text::{percent, printable};
use tokio::time::{Interval, MissedTickBehavior, interval};

pub use self::agent::Agent;
pub use self::envoy::Envoy;
use self::exchange::Trouble;
pub use self::istio::istio_patch;

const VERSION: u32 = 1;

/// What has the budget.
#[derive(Debug)]
pub enum Target {
    /// One mode of an agent_a.
    Agent(Agent),
    /// One cluster of an Envoy.
    Envoy(Envoy),
}

impl Target {
    async fn telemetry(&mut self) -> Result<Telemetry, Trouble> {
        match self {
            Self::Agent(agent) => agent.telemetry().await,
            Self::Envoy(envoy) => envoy.telemetry().await,
        }
    }

    async fn set_budget(&mut self, budget: Knobs) -> Result<(), Trouble> {
        match self {
            Self::Agent(agent) => agent.set_budget(budget).await,
            Self::Envoy(envoy) => envoy.set_budget(budget).await,
        }
    }
}

/// Steers one budget.
#[derive(Debug)]
pub struct Control {
    target: Target,
    model: Arc<Model>,
    controller: Controller,
    ticks: Interval,
    dry_run: bool,
}

/// One decision and what became of it. Its JSON is a line of `dirb control --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Round {
    version: u32,
    /// The decision.
    #[serde(flatten)]
    pub decision: Decision,
    /// Whether the agent took it.
    pub applied: bool,
    /// The share of attempts that succeeded in the observation window.
    success_rate: Option<f64>,
    /// The share that timed out.
    timed_out: Option<f64>,
    /// What went wrong in talking to the agent.
    pub problem: Option<String>,
}

impl Control {
    /// With `dry_run`, decisions are made and never sent. Call this inside a tokio runtime.
    pub fn new(target: Target, model: Arc<Model>, dry_run: bool) -> Self {
        let controller = Controller::new(Arc::clone(&model));
        let mut ticks = interval(controller.period());
        // Catching up after a stall would read the same telemetry twice.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            target,
            model,
            controller,
            ticks,
            dry_run,
        }
    }

    /// Waits until a decision is due, which the first is at once, and makes it.
    ///
    /// # Errors
    ///
    /// Only if the agent refuses a request, as for a wrong token, which trying again cannot mend.
    pub async fn next(&mut self) -> Result<Round> {
        self.ticks.tick().await;
        let telemetry = passing(self.target.telemetry().await)?;
        let decision = self.controller.decide(telemetry.as_ref().ok());
        let window = self.model.windows().observation();
        let seen = telemetry
            .as_ref()
            .ok()
            .map(|telemetry| telemetry.tally(window, std::time::Duration::ZERO));
        let seen = seen.filter(|tally| tally.attempts() > 0.0);
        let round = self.send(decision).await?;
        Ok(Round {
            success_rate: seen.as_ref().map(|tally| tally.success_rate()),
            timed_out: seen.map(|tally| tally.timed_out_share()),
            problem: telemetry.err().or(round.problem),
            ..round
        })
    }

    /// Sets the fallback, so that a closed budget does not outlive the controller that closed it.
    pub async fn hand_back(&mut self) -> Result<Round> {
        self.send(Decision {
            budget: self.model.space().start(),
            fallback: Some(Fallback::Stopping),
        })
        .await
    }

    async fn send(&mut self, decision: Decision) -> Result<Round> {
        let problem = if self.dry_run {
            None
        } else {
            passing(self.target.set_budget(decision.budget).await)?.err()
        };
        let applied = !self.dry_run && problem.is_none();
        Ok(Round {
            version: VERSION,
            decision,
            applied,
            success_rate: None,
            timed_out: None,
            problem,
        })
    }
}

/// Sets apart the trouble that may pass from the refusal that will not.
fn passing<T>(answer: Result<T, Trouble>) -> Result<Result<T, String>> {
    match answer {
        Ok(value) => Ok(Ok(value)),
        Err(Trouble::Unavailable(problem)) => Ok(Err(printable(&problem))),
        Err(Trouble::Refused(problem)) => Err(anyhow::anyhow!(printable(&problem))),
    }
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.applied { "set " } else { "chose " })?;
        match self.decision.budget {
            Knobs::Istio { percent, minimum } => write!(f, "percent {percent}, minimum {minimum}")?,
            bucket @ Knobs::Bucket { .. } => write!(f, "bucket {bucket}")?,
        }
        match (
            self.decision.fallback,
            self.success_rate.zip(self.timed_out),
        ) {
            (Some(why), _) => write!(f, " (fallback: {why})")?,
            (None, Some((success, timed_out))) => {
                write!(
                    f,
                    " ({} of attempts succeeded, {} timed out)",
                    percent(success),
                    percent(timed_out)
                )?;
            }
            (None, None) => {}
        }
        self.problem
            .iter()
            .try_for_each(|problem| write!(f, "; {problem}"))
    }
}
