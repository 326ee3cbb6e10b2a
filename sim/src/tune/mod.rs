//! Searches modes and settings for the policy that completes the most calls within limits.
//!
//! From each mode's preset, one setting at a time moves to its best value. All candidates meet the
//! same seeds, which flatters the best of them, so it must then keep the limits on fresh ones.

mod space;
mod trial;

use rayon::prelude::*;
use stormbreak::Mode;
use stormbreak::unstable::Resolved;
use stormbreak_measure::require::Requirement;
use stormbreak_scenario::Scenario;

use self::space::{Axis, starts};
pub use self::trial::Trial;
use crate::SimError;

/// Runs of each candidate on each scenario during the search.
const SEARCH_RUNS: u32 = 4;
/// The leading modes go round their settings again, since one move changes the worth of others.
const LEADING_MODES: usize = 3;
const FURTHER_ROUNDS: usize = 2;
/// A smaller gain is noise, and no reason to leave the settings that the user has.
const WORTHWHILE_GAIN: f64 = 0.001;
const MOST_CONFIRMATIONS: usize = 50;

/// What to search for.
#[derive(Clone, Copy, Debug)]
pub struct Tuning<'a> {
    /// The scenarios that one policy must serve. They count equally.
    pub scenarios: &'a [Scenario],
    /// The presets to start from.
    pub modes: &'a [Mode],
    /// What every run of every scenario must keep to. The candidate is the mode `mine`.
    pub limits: &'a [Requirement],
    /// The first seed of the search.
    pub seed: u64,
    /// Fresh seeds on which the winner must keep the limits.
    pub confirming_runs: u32,
}

/// What a search found.
#[derive(Clone, Debug)]
pub struct Tuned {
    /// The winner on its fresh seeds. If nothing kept the limits, the nearest miss.
    pub best: Trial,
    /// Each mode's best candidate on the search's seeds, best first.
    pub by_mode: Vec<(Mode, Trial)>,
    /// How many candidates were tried.
    pub candidates: usize,
    /// How many ranked above the winner and then broke a limit on fresh seeds.
    pub unconfirmed: usize,
}

/// The candidates of one mode that have been tried, and which is best.
struct Climb {
    tried: Vec<(Resolved, Trial)>,
    best: usize,
}

impl Climb {
    fn best(&self) -> &(Resolved, Trial) {
        &self.tried[self.best]
    }
}

impl Tuning<'_> {
    /// Searches across all cores. The result does not depend on their number.
    pub fn run(&self) -> Result<Tuned, SimError> {
        let climbs = self.modes.par_iter().map(|&mode| self.first_round(mode));
        let mut climbs: Vec<Climb> = climbs.collect::<Result<_, _>>()?;
        let best_first = |a: &Climb, b: &Climb| a.best().1.rank(&b.best().1, 0.0);
        climbs.sort_by(best_first);
        (climbs.par_iter_mut().take(LEADING_MODES))
            .try_for_each(|climb| (0..FURTHER_ROUNDS).try_for_each(|_| self.go_round(climb)))?;
        climbs.sort_by(best_first);

        let by_mode: Vec<(Mode, Trial)> = (climbs.iter().map(Climb::best))
            .map(|(settings, trial)| (settings.mode, trial.clone()))
            .collect();
        let (_, leader) = by_mode.first().ok_or(SimError::NothingToTune)?;
        let mut others: Vec<&Trial> = (climbs.iter().flat_map(|climb| &climb.tried))
            .map(|(_, trial)| trial)
            .filter(|trial| trial.settings != leader.settings)
            .collect();
        others.sort_by(|a, b| a.rank(b, 0.0));
        let (best, unconfirmed) = self.confirm(leader, &others)?;
        Ok(Tuned {
            best,
            candidates: others.len() + 1,
            unconfirmed,
            by_mode,
        })
    }

    fn first_round(&self, mode: Mode) -> Result<Climb, SimError> {
        let (tried, best) = (Vec::new(), 0);
        let mut climb = Climb { tried, best };
        self.try_each(&mut climb, starts(self.scenarios, mode)?)?;
        if climb.tried.is_empty() {
            return Err(SimError::NothingToTune);
        }
        self.go_round(&mut climb)?;
        Ok(climb)
    }

    fn go_round(&self, climb: &mut Climb) -> Result<(), SimError> {
        Axis::ALL.into_iter().try_for_each(|axis| {
            let candidates = axis.values(climb.best().0);
            self.try_each(climb, candidates)
        })
    }

    fn try_each(&self, climb: &mut Climb, candidates: Vec<Resolved>) -> Result<(), SimError> {
        for candidate in candidates {
            if climb.tried.iter().any(|(tried, _)| *tried == candidate) {
                continue;
            }
            let settings = candidate.settings();
            let trial = Trial::run(
                self.scenarios,
                self.limits,
                &settings,
                self.seed,
                SEARCH_RUNS,
            )?;
            let best = climb.tried.get(climb.best);
            if best.is_some_and(|(_, best)| trial.rank(best, WORTHWHILE_GAIN).is_lt()) {
                climb.best = climb.tried.len();
            }
            climb.tried.push((candidate, trial));
        }
        Ok(())
    }

    /// The first candidate to keep the limits on seeds that nothing has met, and how many failed.
    fn confirm(&self, leader: &Trial, others: &[&Trial]) -> Result<(Trial, usize), SimError> {
        let hopeful = (std::iter::once(leader).chain(others.iter().copied()))
            .filter(|trial| trial.keeps_limits())
            .take(MOST_CONFIRMATIONS);
        let (mut seed, runs) = (
            self.seed.wrapping_add(SEARCH_RUNS.into()),
            self.confirming_runs,
        );
        let (mut nearest_miss, mut unconfirmed) = (None, 0);
        for hopeful in hopeful {
            let trial = Trial::run(self.scenarios, self.limits, &hopeful.settings, seed, runs)?;
            if trial.keeps_limits() {
                return Ok((trial, unconfirmed));
            }
            nearest_miss.get_or_insert(trial);
            unconfirmed += 1;
            seed = seed.wrapping_add(runs.into());
        }
        Ok((nearest_miss.unwrap_or_else(|| leader.clone()), unconfirmed))
    }
}
