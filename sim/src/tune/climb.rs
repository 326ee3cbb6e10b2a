//! Hill climbing: one setting at a time moves to its best value.

use std::time::Duration;

use stormbreak::unstable::Resolved;

use super::search::{Candidate, Plan, Search};
use super::space::Axis;
use super::trial::Standing;
use crate::SimError;

/// A smaller gain is noise, and no reason to leave the settings that the user has.
pub(super) const WORTHWHILE_GAIN: f64 = 0.001;
/// Candidates tried side by side, between two looks at the work done.
const BATCH: usize = 4;

/// The candidates that have been tried on one way up, and which is best.
#[derive(Default)]
pub(super) struct Climb {
    pub(super) tried: Vec<Candidate>,
    best: usize,
    /// Requests simulated in this stage.
    work: u64,
    pub(super) cut_short: bool,
}

impl Climb {
    /// A climb from a candidate that has been tried already.
    pub(super) fn from(start: &Candidate) -> Self {
        Self {
            tried: vec![start.clone()],
            ..Self::default()
        }
    }

    /// There must have been a candidate.
    pub(super) fn best(&self) -> &Candidate {
        &self.tried[self.best]
    }

    /// Gives it a new allowance of work.
    pub(super) fn begin_stage(&mut self) {
        self.work = 0;
    }

    /// Moves each setting of the best plan's choice at `place`.
    pub(super) fn go_round(
        &mut self,
        search: &Search,
        place: usize,
        deadlines: &[Option<Duration>],
    ) -> Result<(), SimError> {
        Axis::ALL.into_iter().try_for_each(|axis| {
            let around = self.best().plan[place];
            // Waits and budgets do nothing for a hop that the search has told not to retry.
            if search.groups.is_some() && around.max_attempts == 1 && axis != Axis::Attempts {
                return Ok(());
            }
            self.try_at(search, place, axis.values(around, deadlines))
        })
    }

    /// Tries the best plan with each of `choices` at `place`.
    pub(super) fn try_at(
        &mut self,
        search: &Search,
        place: usize,
        choices: Vec<Resolved>,
    ) -> Result<(), SimError> {
        let around = self.best().plan.clone();
        let with = |choice| {
            let mut plan = around.clone();
            plan[place] = choice;
            plan
        };
        self.try_each(search, choices.into_iter().map(with))
    }

    /// Moves to the first of `choices` at `place` that does about as well as `bar`, if any does.
    pub(super) fn settle_for(
        &mut self,
        search: &Search,
        place: usize,
        choices: &[Resolved],
        bar: &Standing,
    ) -> Result<(), SimError> {
        let before = self.best;
        self.try_at(search, place, choices.to_vec())?;
        let will_do = |&choice: &Resolved| {
            let mut plan = self.tried[before].plan.clone();
            plan[place] = choice;
            let found = self.tried.iter().position(|it| it.plan == plan)?;
            let is_worse = bar
                .rank(&self.tried[found].standing, WORTHWHILE_GAIN)
                .is_lt();
            (!is_worse).then_some(found)
        };
        self.best = choices.iter().find_map(will_do).unwrap_or(self.best);
        Ok(())
    }

    pub(super) fn try_each(
        &mut self,
        search: &Search,
        plans: impl IntoIterator<Item = Plan>,
    ) -> Result<(), SimError> {
        let mut untried: Vec<Plan> = Vec::new();
        for plan in plans {
            if !untried.contains(&plan) && self.tried.iter().all(|it| it.plan != plan) {
                untried.push(plan);
            }
        }
        for batch in untried.chunks(BATCH) {
            if !search.affords(self.work) {
                self.cut_short = true;
                break;
            }
            for candidate in search.try_all(batch)? {
                let beats = |best: &Candidate| {
                    (candidate.standing.rank(&best.standing, WORTHWHILE_GAIN)).is_lt()
                };
                if self.tried.get(self.best).is_some_and(beats) {
                    self.best = self.tried.len();
                }
                self.work += candidate.standing.work;
                self.tried.push(candidate);
            }
        }
        Ok(())
    }
}

pub(super) fn sort_best_first(climbs: &mut [Climb]) {
    climbs.sort_by(|a, b| a.best().standing.rank(&b.best().standing, 0.0));
}

/// Each plan of `climbs` that is `wanted`: the first climb's best, and then the others by rank.
pub(super) fn ranked(climbs: &[Climb], wanted: impl Fn(&Plan) -> bool) -> Vec<&Candidate> {
    let mut all: Vec<&Candidate> = climbs.iter().flat_map(|climb| &climb.tried).collect();
    all.sort_by(|a, b| a.standing.rank(&b.standing, 0.0));
    let mut ranked: Vec<&Candidate> = Vec::new();
    let leader = climbs.first().and_then(|climb| climb.tried.get(climb.best));
    for candidate in leader.into_iter().chain(all) {
        if ranked.iter().all(|it| it.plan != candidate.plan) && wanted(&candidate.plan) {
            ranked.push(candidate);
        }
    }
    ranked
}
