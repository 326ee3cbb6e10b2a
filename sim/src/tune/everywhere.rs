//! The search for one policy to use on every hop.

use std::time::Duration;

use rayon::prelude::*;
use stormbreak::Mode;
use stormbreak_scenario::Limits;

use super::climb::{Climb, sort_best_first};
use super::search::Search;
use super::space::{preset, without_retries};
use crate::SimError;

/// The leading modes go round their settings again, since one move changes the worth of others.
const LEADING_MODES: usize = 3;
const FURTHER_ROUNDS: usize = 2;

/// One climb for each mode, best first.
pub(super) fn climbs(search: &Search) -> Result<Vec<Climb>, SimError> {
    if search.scenarios.is_empty() || search.modes.is_empty() {
        return Err(SimError::NothingToTune);
    }
    let (starts, deadlines) = scope(search);
    let first_round = |&mode: &Mode| {
        let mut climb = Climb::default();
        let presets = starts.iter().map(|limits| Ok(vec![preset(mode, limits)?]));
        climb.try_each(search, presets.collect::<Result<Vec<_>, SimError>>()?)?;
        climb.go_round(search, 0, &deadlines)?;
        Ok(climb)
    };
    let climbs: Vec<Result<Climb, SimError>> = search.modes.par_iter().map(first_round).collect();
    let mut climbs: Vec<Climb> = climbs.into_iter().collect::<Result<_, _>>()?;
    sort_best_first(&mut climbs);
    (climbs.par_iter_mut().take(LEADING_MODES))
        .try_for_each(|climb| further_rounds(search, climb, &deadlines))?;
    if search.groups.is_some() {
        // Last, since a climb that has stopped retrying can no longer tell its other settings apart.
        let ways = without_retries(climbs[0].best().plan[0], search.modes)?;
        for climb in &mut climbs {
            let mode = climb.best().plan[0].mode;
            let own = ways
                .iter()
                .filter(|way| way.mode == mode && mode != Mode::None);
            climb.begin_stage();
            climb.try_at(search, 0, own.copied().collect())?;
        }
    }
    sort_best_first(&mut climbs);
    Ok(climbs)
}

/// Tries everywhere what did best on single hops, so that luck in the search is not taken for a gain.
pub(super) fn adopt(
    search: &Search,
    climbs: &mut [Climb],
    by_hop: &[Climb],
) -> Result<(), SimError> {
    let (_, deadlines) = scope(search);
    let choices = by_hop.iter().flat_map(|climb| &climb.best().plan);
    climbs.par_iter_mut().try_for_each(|climb| {
        let before = climb.best().plan[0];
        let own = choices.clone().filter(|it| it.mode == before.mode);
        climb.begin_stage();
        climb.try_at(search, 0, own.copied().collect())?;
        match climb.best().plan[0] == before {
            true => Ok(()),
            false => further_rounds(search, climb, &deadlines),
        }
    })?;
    sort_best_first(climbs);
    Ok(())
}

fn further_rounds(
    search: &Search,
    climb: &mut Climb,
    deadlines: &[Option<Duration>],
) -> Result<(), SimError> {
    climb.begin_stage();
    (0..FURTHER_ROUNDS).try_for_each(|_| climb.go_round(search, 0, deadlines))
}

/// The limits to start from, and the deadlines that waits are shares of.
fn scope(search: &Search) -> (Vec<Limits>, Vec<Option<Duration>>) {
    if let Some(groups) = &search.groups {
        return (groups.all.starts.clone(), groups.all.deadlines.clone());
    }
    // A deadline is a promise to the caller, so all start with the shortest.
    let limits = search.scenarios.iter().map(|each| each.policy);
    let deadline = limits.clone().filter_map(|each| each.deadline).min();
    let starts = limits.map(|each| Limits { deadline, ..each });
    (starts.collect(), vec![deadline])
}
