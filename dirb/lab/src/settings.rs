//! What a training run is asked to do.

use std::fmt::Display;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use stormbreak::unstable::duration;
use stormbreak_dirb::{ActionSpace, Windows};

use crate::reward::Reward;

/// All that decides a training run's result. Each field is the flag of the same name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct TrainSettings {
    pub seed: u64,
    pub steps: u64,
    pub space: ActionSpace,
    pub reward: Reward,
    pub windows: Windows,
    pub environments: usize,
    pub rollout: usize,
    pub batch: usize,
    pub epochs: usize,
    pub hidden: usize,
    pub learning_rate: f64,
    pub entropy: f64,
    pub gamma: f64,
    pub anneal: bool,
}

impl Default for TrainSettings {
    /// PPO's settings are those that DIRB was published with.
    fn default() -> Self {
        Self {
            seed: 1,
            steps: 1_000_000,
            space: ActionSpace::Istio,
            reward: Reward::Calls,
            windows: Windows::default(),
            environments: 4,
            rollout: 512,
            batch: 128,
            epochs: 10,
            hidden: 64,
            learning_rate: 3e-4,
            entropy: 0.01,
            gamma: 0.99,
            anneal: false,
        }
    }
}

impl TrainSettings {
    /// Refuses, by its flag, a value that is out of range.
    pub fn check(&self) -> Result<()> {
        within("steps", self.steps, 1..=1_000_000_000)?;
        within("environments", self.environments, 1..=256)?;
        within("rollout", self.rollout, 16..=16_384)?;
        within("batch", self.batch, 1..=self.environments * self.rollout)?;
        within("epochs", self.epochs, 1..=100)?;
        within("hidden", self.hidden, 1..=1024)?;
        within("learning-rate", self.learning_rate, 1e-8..=0.1)?;
        within("entropy", self.entropy, 0.0..=10.0)?;
        within("gamma", self.gamma, 0.0..=0.999)
    }

    /// The command line that asks for these settings, with every flag spelled out.
    pub fn command(&self) -> String {
        let Self {
            seed,
            steps,
            space,
            reward,
            windows,
            environments,
            rollout,
            batch,
            epochs,
            hidden,
            learning_rate,
            entropy,
            gamma,
            anneal,
        } = self;
        let [decision, observation, delta] =
            [windows.decision(), windows.observation(), windows.delta()].map(duration::format);
        format!(
            "stormbreak dirb train --seed {seed} --steps {steps} --space {space} --reward {reward} \
             --decision {decision} --observation {observation} --delta {delta} \
             --environments {environments} --rollout {rollout} --batch {batch} --epochs {epochs} \
             --hidden {hidden} --learning-rate {learning_rate} --entropy {entropy} --gamma {gamma}{}",
            if *anneal { " --anneal" } else { "" }
        )
    }
}

fn within<T: PartialOrd + Display>(flag: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    ensure!(
        range.contains(&value),
        "--{flag} must be from {least} to {most}, not {value}"
    );
    Ok(())
}
