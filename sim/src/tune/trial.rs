//! One candidate, run on every scenario and judged.

use std::cmp::Ordering;

use rayon::prelude::*;
use stormbreak_measure::require::Requirement;
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_scenario::{Lane, ModeEntry, Scenario};

use super::metered;
use crate::SimError;

/// One more attempt for every call must save this share of the calls to be worth it.
const PRICE_OF_LOAD: f64 = 0.01;

/// Changes a candidate's lane to what some other system would make of it.
pub type Express = dyn Fn(&mut Lane) -> Result<(), String> + Sync;

/// What a candidate did.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The candidate, as the mode `mine`. Its `hops` are those of all the scenarios.
    pub mode: ModeEntry,
    /// One summary for each scenario, whose only mode is the candidate, unless it was stopped.
    pub summaries: Vec<Summary>,
    /// The figures that rank it.
    pub standing: Standing,
    pub(super) seed: u64,
    /// Its score on each seed, as a mean over the scenarios.
    pub(super) scores: Vec<f64>,
}

/// The figures that rank a candidate.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// The success rate, as a mean over the scenarios.
    pub success_rate: f64,
    /// The amplification at the service that has the most, likewise.
    pub load: f64,
    /// Each limit that its worst run broke, with the scenario and the figure found.
    pub broken_limits: Vec<String>,
    /// Why a run did not reach its end, in which case the other figures mean nothing.
    pub stopped: Option<SimError>,
    /// Requests simulated.
    pub(super) work: u64,
}

impl Trial {
    pub(super) fn run(
        scenarios: &[Scenario],
        limits: &[Requirement],
        express: Option<&Express>,
        mode: ModeEntry,
        seed: u64,
        runs: u32,
    ) -> Result<Self, SimError> {
        let mut trial = Self {
            mode,
            summaries: Vec::new(),
            standing: Standing::default(),
            seed,
            scores: vec![0.0; runs.max(1) as usize],
        };
        let count = scenarios.len() as f64;
        for scenario in scenarios {
            let mut lane = scenario.lane_of(&trial.mode)?;
            express
                .map_or(Ok(()), |express| express(&mut lane))
                .map_err(SimError::Inexpressible)?;
            let each = trial.run_each_seed(&lane)?;
            if trial.standing.stopped.is_some() {
                return Ok(trial);
            }
            for (sum, run) in trial.scores.iter_mut().zip(&each) {
                *sum += score(run.success_rate.unwrap_or(0.0), load(run)) / count;
            }
            let means = ModeSummary::merge(&each);
            trial.standing.success_rate += means.success_rate.unwrap_or(0.0);
            trial.standing.load += load(&means);
            let summary = Summary::new(&scenario.name, Engine::Sim, Some(seed), vec![means]);
            trial.judge(Summary { runs, ..summary }, limits)?;
        }
        trial.standing.success_rate /= count;
        trial.standing.load /= count;
        Ok(trial)
    }

    /// The first seed goes alone, so that a storm is paid for once.
    fn run_each_seed(&mut self, lane: &Lane) -> Result<Vec<ModeSummary>, SimError> {
        let nth = |index: u32| metered::run(lane, self.seed.wrapping_add(index.into()));
        let mut runs = vec![nth(0)?];
        if runs[0].outcome.is_ok() {
            let later = (1..self.runs()).into_par_iter().map(nth);
            runs.extend(later.collect::<Result<Vec<_>, _>>()?);
        }
        self.standing.work += runs.iter().map(|run| run.work).sum::<u64>();
        let summaries: Result<_, _> = runs.into_iter().map(|run| run.outcome).collect();
        Ok(summaries.unwrap_or_else(|why| {
            self.standing.stopped = Some(why);
            Vec::new()
        }))
    }

    fn judge(&mut self, summary: Summary, limits: &[Requirement]) -> Result<(), SimError> {
        let json = std::cell::LazyCell::new(|| summary.to_json());
        for limit in limits {
            let judgement = limit.judge(&json)?;
            if !judgement.met {
                let (name, found) = (&summary.scenario, judgement.found);
                (self.standing.broken_limits).push(format!("{limit} on {name}: {found}"));
            }
        }
        drop(json);
        self.summaries.push(summary);
        Ok(())
    }

    pub(super) fn runs(&self) -> u32 {
        self.scores.len() as u32
    }

    /// Whether every run ended, and kept every limit.
    pub fn keeps_limits(&self) -> bool {
        self.standing.keeps_limits()
    }
}

impl Standing {
    /// Whether every run ended, and kept every limit.
    pub fn keeps_limits(&self) -> bool {
        self.stopped.is_none() && self.broken_limits.is_empty()
    }

    /// `Less` if `self` is better even after `margin` is taken off its score.
    pub(super) fn rank(&self, other: &Self, margin: f64) -> Ordering {
        if self.stopped.is_some() || other.stopped.is_some() {
            return self.stopped.is_some().cmp(&other.stopped.is_some());
        }
        let by_limits = self.broken_limits.len().cmp(&other.broken_limits.len());
        let [own, others] = [self, other].map(|it| score(it.success_rate, it.load));
        by_limits.then(others.total_cmp(&(own - margin)))
    }
}

fn score(success_rate: f64, load: f64) -> f64 {
    success_rate - PRICE_OF_LOAD * load
}

/// Load is priced where it lands. With one service, that is the clients' own amplification.
fn load(mode: &ModeSummary) -> f64 {
    match mode.services.len() {
        ..=1 => mode.amplification,
        _ => mode.worst_amplification,
    }
    .unwrap_or(0.0)
}
