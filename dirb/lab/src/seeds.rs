//! Keeps training and evaluation on different seeds: those of training have the top bit set.

use std::ops::Range;

use anyhow::{Result, ensure};
use stormbreak_scenario::Scenario;

const TRAINING: u64 = 1 << 63;
const MOST_RUNS: u32 = 1000;

/// The seed of a simulated run in training, made from any random number.
#[cfg(feature = "train")]
pub(crate) fn for_training(random: u64) -> u64 {
    random | TRAINING
}

/// Seeds that no training run can have used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FreshSeeds(Range<u64>);

impl FreshSeeds {
    /// `runs` consecutive seeds.
    pub fn new(first: u64, runs: u32) -> Result<Self> {
        ensure!(
            (1..=MOST_RUNS).contains(&runs),
            "--runs must be from 1 to {MOST_RUNS}, not {runs}"
        );
        let end = first.saturating_add(runs.into());
        ensure!(
            end <= TRAINING,
            "--seed: seeds from {TRAINING} up are kept for training"
        );
        Ok(Self(first..end))
    }

    pub(crate) fn iter(&self) -> Range<u64> {
        self.0.clone()
    }

    /// Each scenario with each seed.
    pub(crate) fn cases<'a>(
        &self,
        scenarios: &'a [Scenario],
    ) -> impl Iterator<Item = (&'a Scenario, u64)> {
        scenarios
            .iter()
            .flat_map(|scenario| self.iter().map(move |seed| (scenario, seed)))
    }

    pub(crate) fn first(&self) -> u64 {
        self.0.start
    }

    pub(crate) fn runs(&self) -> u64 {
        self.0.end - self.0.start
    }
}
