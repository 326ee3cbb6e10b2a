//! Telemetry in, budget out.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use stormbreak_measure::Knobs;

use crate::features::Observer;
use crate::model::Model;
use crate::telemetry::Telemetry;

/// Decides one lane's budget, once every [`Controller::period`].
#[derive(Debug, Clone)]
pub struct Controller {
    model: Arc<Model>,
    observer: Observer,
    last_until_ms: Option<u64>,
}

/// The budget to use until the next decision.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Decision {
    /// What to set.
    pub budget: Knobs,
    /// Why the model was not asked, if it was not.
    pub fallback: Option<Fallback>,
}

/// Why a controller chose the starting budget without asking its model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fallback {
    /// No telemetry could be read.
    Missing,
    /// The telemetry's clock stands where it stood at the last decision.
    Stale,
    /// No attempt ended in the observation window.
    Idle,
    /// The policy has another kind of budget than the model was trained on.
    OtherBudget,
    /// The controller is shutting down.
    Stopping,
}

impl Controller {
    /// A controller that runs `model`.
    pub fn new(model: Arc<Model>) -> Self {
        Self {
            observer: Observer::new(model.windows()),
            model,
            last_until_ms: None,
        }
    }

    /// The controller of the mode `dirb`.
    pub fn shipped() -> Self {
        Self::new(Model::shipped())
    }

    /// The time from the start to the first decision, and between decisions.
    pub fn period(&self) -> Duration {
        self.model.windows().decision()
    }

    /// Makes one decision. Pass `None` when telemetry could not be read.
    pub fn decide(&mut self, telemetry: Option<&Telemetry>) -> Decision {
        match self.ask_model(telemetry) {
            Ok(budget) => Decision {
                budget,
                fallback: None,
            },
            Err(why) => {
                self.observer = Observer::new(self.model.windows());
                Decision {
                    budget: self.model.space().start(),
                    fallback: Some(why),
                }
            }
        }
    }

    fn ask_model(&mut self, telemetry: Option<&Telemetry>) -> Result<Knobs, Fallback> {
        let telemetry = telemetry.ok_or(Fallback::Missing)?;
        // A clock that went back is a restarted caller, whose telemetry is fresh.
        if self.last_until_ms.replace(telemetry.until_ms) == Some(telemetry.until_ms) {
            return Err(Fallback::Stale);
        }
        let budget = telemetry
            .budget
            .filter(|budget| self.model.space().controls(budget.knobs));
        let budget = budget.ok_or(Fallback::OtherBudget)?;
        let features = self
            .observer
            .observe(telemetry, &budget)
            .ok_or(Fallback::Idle)?;
        Ok(self.model.choose(&features, budget.knobs))
    }
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "no telemetry",
            Self::Stale => "stale telemetry",
            Self::Idle => "no recent attempts",
            Self::OtherBudget => "the policy had another kind of budget",
            Self::Stopping => "the controller is stopping",
        })
    }
}
