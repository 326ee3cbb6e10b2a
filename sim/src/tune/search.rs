//! What all parts of a search share: how a plan becomes a mode, and how it is tried.

use rayon::prelude::*;
use stormbreak::Mode;
use stormbreak::unstable::Resolved;
use stormbreak_measure::require::Requirement;
use stormbreak_scenario::{ModeEntry, OWN_POLICY_LANE, Scenario};

use super::groups::Groups;
use super::trial::{Express, Standing, Trial};
use crate::SimError;

/// Runs of each candidate on each scenario during the search.
const SEARCH_RUNS: u32 = 4;
const MOST_CONFIRMATIONS: usize = 50;
/// The requests that one stage of a search by hop may simulate before it starts no more candidates.
/// Counting these and not seconds gives every machine the same answer.
const WORK_OF_A_STAGE: u64 = 25_000_000;

/// One choice of settings for every hop, or one for each group of hops.
pub(super) type Plan = Vec<Resolved>;

/// A plan, and how it did on the search's seeds.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) plan: Plan,
    pub(super) standing: Standing,
}

pub(super) struct Search<'a> {
    pub(super) scenarios: &'a [Scenario],
    pub(super) modes: &'a [Mode],
    pub(super) limits: &'a [Requirement],
    pub(super) seed: u64,
    pub(super) confirming_runs: u32,
    pub(super) express: Option<&'a Express>,
    /// Absent where a candidate is one full set of settings, timeouts included.
    pub(super) groups: Option<Groups>,
}

impl Search<'_> {
    pub(super) fn mode(&self, plan: &[Resolved]) -> ModeEntry {
        match &self.groups {
            Some(groups) => groups.mode(plan),
            None => ModeEntry {
                policy: plan[0].settings(),
                ..ModeEntry::named(OWN_POLICY_LANE)
            },
        }
    }

    /// Whether a stage that has simulated `work` requests may go on.
    pub(super) fn affords(&self, work: u64) -> bool {
        self.groups.is_none() || work < WORK_OF_A_STAGE
    }

    pub(super) fn trial(&self, mode: ModeEntry, seed: u64, runs: u32) -> Result<Trial, SimError> {
        let trial = Trial::run(self.scenarios, self.limits, self.express, mode, seed, runs)?;
        match &trial.standing.stopped {
            // With one hop nothing multiplies, so it is the scenario that asks too much.
            Some(why) if self.groups.is_none() => Err(why.clone()),
            _ => Ok(trial),
        }
    }

    /// Tries each of `plans` on the search's seeds.
    pub(super) fn try_all(&self, plans: &[Plan]) -> Result<Vec<Candidate>, SimError> {
        let candidate = |plan: &Plan| {
            let standing = self
                .trial(self.mode(plan), self.seed, SEARCH_RUNS)?
                .standing;
            let plan = plan.clone();
            Ok(Candidate { plan, standing })
        };
        let each: Vec<Result<_, SimError>> = plans.par_iter().map(candidate).collect();
        each.into_iter().collect()
    }

    pub(super) fn first_fresh_seed(&self) -> u64 {
        self.seed.wrapping_add(SEARCH_RUNS.into())
    }

    /// The first of `ranked` to keep the limits on seeds from `seed` that it has not met, or else
    /// the nearest miss. With it comes the number that failed.
    pub(super) fn confirm(
        &self,
        ranked: &[&Candidate],
        mut seed: u64,
    ) -> Result<Option<(Trial, usize)>, SimError> {
        let hopeful = ranked.iter().filter(|it| it.standing.keeps_limits());
        let (mut nearest_miss, mut unconfirmed, mut work) = (None, 0, 0);
        for hopeful in hopeful.take(MOST_CONFIRMATIONS) {
            let trial = self.trial(self.mode(&hopeful.plan), seed, self.confirming_runs)?;
            if trial.keeps_limits() {
                return Ok(Some((trial, unconfirmed)));
            }
            // Confirming takes more runs than searching, and is counted as if it did not.
            work += hopeful.standing.work;
            nearest_miss.get_or_insert(trial);
            unconfirmed += 1;
            seed = seed.wrapping_add(self.confirming_runs.into());
            if !self.affords(work) {
                break;
            }
        }
        if let (None, Some(leader)) = (&nearest_miss, ranked.first()) {
            nearest_miss = Some(self.trial(self.mode(&leader.plan), self.seed, SEARCH_RUNS)?);
        }
        Ok(nearest_miss.map(|trial| (trial, unconfirmed)))
    }
}
