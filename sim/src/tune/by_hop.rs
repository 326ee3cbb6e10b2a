//! The search for settings that differ from hop to hop.
//!
//! A climb changes one group of hops at a time, and cannot get from "all retry" to "only this layer
//! retries" if every step between is worse. So it also starts from plans of that shape.

use rayon::prelude::*;
use stormbreak::Mode;
use stormbreak::unstable::Resolved;

use super::climb::{self, Climb, sort_best_first};
use super::groups::Groups;
use super::search::{Candidate, Plan, Search};
use super::space::{in_modes, preset, without_retries};
use crate::SimError;

/// How many of the modes that did best everywhere are tried at one layer.
const LEADING_MODES: usize = 3;
/// Climbs from plans in which only some groups retry. One more starts from the one policy.
const SHAPED_CLIMBS: usize = 2;
const ROUNDS: usize = 3;

/// Climbs from the best starts, best first. `everywhere` is the search for one policy.
pub(super) fn climbs(
    search: &Search,
    groups: &Groups,
    everywhere: &[Climb],
) -> Result<Vec<Climb>, SimError> {
    let mut shaped = Climb::default();
    shaped.try_each(search, shaped_plans(search, groups, everywhere)?)?;
    let mut one_policy = everywhere[0].best().clone();
    one_policy.plan = vec![one_policy.plan[0]; groups.each.len()];

    let mut climbs = vec![Climb::from(&one_policy)];
    let retrying = |plan: &Plan| Vec::from_iter(plan.iter().map(|it| it.attempt_limit() > 1));
    for start in climb::ranked(std::slice::from_ref(&shaped), |_| true) {
        let is_new = |climb: &Climb| retrying(&climb.best().plan) != retrying(&start.plan);
        if climbs.len() <= SHAPED_CLIMBS && climbs[1..].iter().all(is_new) {
            climbs.push(Climb::from(start));
        }
    }
    // Where work is short, the modes that did best everywhere get it.
    let modes = everywhere.iter().map(|climb| climb.best().plan[0].mode);
    let modes: Vec<Mode> = modes.filter(|&mode| mode != Mode::None).collect();
    climbs.par_iter_mut().try_for_each(|climb| {
        for _ in 0..ROUNDS {
            go_round(search, groups, &modes, climb)?;
            if climb.cut_short {
                break;
            }
        }
        Ok::<_, SimError>(())
    })?;
    sort_best_first(&mut climbs);
    drop_idle_retries(search, &mut climbs[0])?;
    // No plan has a shape if no mode retries.
    climbs.extend((!shaped.tried.is_empty()).then_some(shaped));
    Ok(climbs)
}

/// For each group, deepest first: whether it retries at all, in which of `modes`, and then how.
fn go_round(
    search: &Search,
    groups: &Groups,
    modes: &[Mode],
    climb: &mut Climb,
) -> Result<(), SimError> {
    for (place, group) in groups.each.iter().enumerate().rev() {
        let around = climb.best().plan[place];
        let mut choices = without_retries(around, search.modes)?;
        choices.extend(in_modes(around, modes)?);
        climb.begin_stage();
        climb.try_at(search, place, choices)?;
        climb.go_round(search, place, &group.deadlines)?;
    }
    Ok(())
}

/// Retries and gates that earn nothing would blur the answer, so the plan does without them.
fn drop_idle_retries(search: &Search, climb: &mut Climb) -> Result<(), SimError> {
    let Candidate { plan, standing } = climb.best().clone();
    for (place, &choice) in plan.iter().enumerate().rev() {
        climb.begin_stage();
        let ways = without_retries(choice, search.modes)?;
        climb.settle_for(search, place, &ways, &standing)?;
    }
    Ok(())
}

/// Plans in which some groups retry and the rest do not, the most promising first.
fn shaped_plans(
    search: &Search,
    groups: &Groups,
    everywhere: &[Climb],
) -> Result<Vec<Plan>, SimError> {
    let tuned = everywhere.iter().map(|climb| climb.best().plan[0]);
    let leaders: Vec<Resolved> = (tuned.filter(|it| it.mode != Mode::None))
        .take(LEADING_MODES)
        .collect();
    // A mode with no budget does badly everywhere, and may still be the best for one layer.
    let unbudgeted = search.modes.iter().find(|&&mode| mode == Mode::FullJitter);
    let modes = unbudgeted.copied().into_iter();
    let mut retrying: Vec<Plan> = Vec::new();
    for mode in modes.chain(leaders.iter().map(|it| it.mode)) {
        let own = groups.each.iter().map(|it| preset(mode, &it.starts[0]));
        retrying.push(own.collect::<Result<_, _>>()?);
    }
    retrying.extend(leaders.iter().map(|&it| vec![it; groups.each.len()]));

    let (shapes, mut plans) = (groups.shapes(), Vec::new());
    let ways = without_retries(everywhere[0].best().plan[0], search.modes)?;
    for retrying in &retrying {
        for (way, shape) in (ways.iter()).flat_map(|way| shapes.iter().map(move |it| (way, it))) {
            let choice = |(own, &retries)| *if retries { own } else { way };
            plans.push(retrying.iter().zip(shape).map(choice).collect());
        }
    }
    Ok(plans)
}
