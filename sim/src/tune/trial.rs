//! One candidate, run on every scenario and judged.

use std::cmp::Ordering;

use stormbreak::Settings;
use stormbreak_measure::require::Requirement;
use stormbreak_measure::summary::{ModeSummary, Summary};
use stormbreak_scenario::{OWN_POLICY_LANE, Scenario};

use crate::{SimError, compare};

/// One more attempt for every call must save this share of the calls to be worth it.
const PRICE_OF_LOAD: f64 = 0.01;

/// What a candidate did.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The candidate, in full.
    pub settings: Settings,
    /// One summary for each scenario, whose only mode is the candidate, as `mine`.
    pub summaries: Vec<Summary>,
    /// Each limit that its worst run broke, with the scenario and the figure found.
    pub broken_limits: Vec<String>,
}

impl Trial {
    pub(super) fn run(
        scenarios: &[Scenario],
        limits: &[Requirement],
        settings: &Settings,
        seed: u64,
        runs: u32,
    ) -> Result<Self, SimError> {
        let (mut summaries, mut broken_limits) = (Vec::new(), Vec::new());
        for scenario in scenarios {
            let lane = scenario.custom_lane(OWN_POLICY_LANE, settings)?;
            let summary = compare(scenario, &[lane], seed, runs)?.summary;
            let json = summary.to_json();
            for limit in limits {
                let judgement = limit.judge(&json)?;
                if !judgement.met {
                    let (name, found) = (&scenario.name, judgement.found);
                    broken_limits.push(format!("{limit} on {name}: {found}"));
                }
            }
            summaries.push(summary);
        }
        Ok(Self {
            settings: settings.clone(),
            summaries,
            broken_limits,
        })
    }

    /// The success rate, as a mean over the scenarios.
    pub fn success_rate(&self) -> f64 {
        self.mean(|mode| mode.success_rate)
    }

    /// The amplification, as a mean over the scenarios.
    pub fn amplification(&self) -> f64 {
        self.mean(|mode| mode.amplification)
    }

    /// Whether every run kept every limit.
    pub fn keeps_limits(&self) -> bool {
        self.broken_limits.is_empty()
    }

    fn mean(&self, figure: fn(&ModeSummary) -> Option<f64>) -> f64 {
        let modes = self.summaries.iter().flat_map(|summary| &summary.modes);
        modes.filter_map(figure).sum::<f64>() / self.summaries.len() as f64
    }

    fn score(&self) -> f64 {
        self.success_rate() - PRICE_OF_LOAD * self.amplification()
    }

    /// `Less` if `self` is better even after `margin` is taken off its score.
    pub(super) fn rank(&self, other: &Self, margin: f64) -> Ordering {
        let by_limits = self.broken_limits.len().cmp(&other.broken_limits.len());
        by_limits.then(other.score().total_cmp(&(self.score() - margin)))
    }
}
