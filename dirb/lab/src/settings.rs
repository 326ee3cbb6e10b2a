//! What a training run is asked to do.

use std::fmt::Display;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use stormbreak::unstable::duration;
use stormbreak_dirb::{ActionSpace, Windows};

use crate::reward::Reward;

/// All that decides a training run's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct TrainSettings {
    /// The seed of the weights, the incidents and the exploration
    #[arg(long, value_name = "N", default_value_t = TrainSettings::default().seed)]
    pub seed: u64,
    /// From `--steps`, which can also lengthen a run that is resumed.
    #[arg(skip)]
    pub steps: u64,
    /// What the model sets: istio, bucket, bucket-steps or bucket-earn
    #[arg(long, value_name = "NAME", default_value_t = TrainSettings::default().space)]
    pub space: ActionSpace,
    /// What it is rewarded for: calls or published
    #[arg(long, value_name = "NAME", default_value_t = TrainSettings::default().reward)]
    pub reward: Reward,
    /// From `--decision`, `--observation` and `--delta`.
    #[arg(skip)]
    pub windows: Windows,
    /// Simulations played side by side in each round
    #[arg(long, value_name = "N", default_value_t = TrainSettings::default().environments)]
    pub environments: usize,
    /// Decisions in each of them
    #[arg(long, value_name = "N", default_value_t = TrainSettings::default().rollout)]
    pub rollout: usize,
    /// Decisions in one gradient step
    #[arg(long, value_name = "N", default_value_t = TrainSettings::default().batch)]
    pub batch: usize,
    /// Passes over each round's decisions
    #[arg(long, value_name = "N", default_value_t = TrainSettings::default().epochs)]
    pub epochs: usize,
    /// Units in each of the two hidden layers
    #[arg(long, value_name = "N", default_value_t = TrainSettings::default().hidden)]
    pub hidden: usize,
    /// The optimiser's step size
    #[arg(long, value_name = "X", default_value_t = TrainSettings::default().learning_rate)]
    pub learning_rate: f64,
    /// The weight of the bonus for exploring
    #[arg(long, value_name = "X", default_value_t = TrainSettings::default().entropy)]
    pub entropy: f64,
    /// What a reward keeps of its worth for each step that it lies ahead
    #[arg(long, value_name = "X", default_value_t = TrainSettings::default().gamma)]
    pub gamma: f64,
    /// Lower the learning rate and the entropy bonus to zero over the run
    #[arg(long)]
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
