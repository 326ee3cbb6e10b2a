//! Searches modes and settings for the policy that completes the most calls within limits.
//!
//! From each mode's preset, one setting at a time moves to its best value. All candidates meet the
//! same seeds, which flatters the best of them, so it must then keep the limits on fresh ones.
//! Where there are several hops, a second search gives each its own settings. They are recommended
//! only if they beat the first search's winner on the same fresh seeds.

mod by_hop;
mod climb;
mod everywhere;
mod gain;
mod groups;
mod metered;
mod search;
mod space;
mod trial;

use stormbreak::Mode;
use stormbreak_measure::require::Requirement;
use stormbreak_scenario::{Client, Scenario};

use self::climb::Climb;
pub use self::gain::Gain;
use self::groups::Groups;
use self::search::Search;
pub use self::trial::{Express, Standing, Trial};
use crate::SimError;

/// What to search for.
#[derive(Clone, Copy)]
pub struct Tuning<'a> {
    /// The scenarios that the settings must serve. They count equally, and hops with the same
    /// ends get the same settings.
    pub scenarios: &'a [Scenario],
    /// The presets to start from.
    pub modes: &'a [Mode],
    /// What every run of every scenario must keep to. The candidate is the mode `mine`.
    pub limits: &'a [Requirement],
    /// The first seed of the search.
    pub seed: u64,
    /// Fresh seeds on which the winner must keep the limits.
    pub confirming_runs: u32,
    /// Applied to every candidate, where the settings are for another system.
    pub express: Option<&'a Express>,
}

/// What a search found.
#[derive(Clone, Debug)]
pub struct Tuned {
    /// The best policy to use everywhere, on its fresh seeds. If nothing kept the limits, the
    /// nearest miss.
    pub one_policy: Trial,
    /// Likewise with settings for each hop, if there were hops to tell apart.
    pub by_hop: Option<ByHop>,
    /// Each mode's best candidate for use everywhere, on the search's seeds, best first.
    pub by_mode: Vec<(Mode, Standing)>,
    /// How many candidates were tried.
    pub candidates: usize,
    /// How many ranked above a winner and then broke a limit on fresh seeds.
    pub unconfirmed: usize,
    /// Whether runs were so large that some candidates were left untried.
    pub cut_short: bool,
}

/// The best settings that differ from hop to hop.
#[derive(Clone, Debug)]
pub struct ByHop {
    /// What they did on fresh seeds.
    pub trial: Trial,
    /// What they gain over [`Tuned::one_policy`] on those seeds, if both keep the limits.
    pub gain: Option<Gain>,
    /// How many hops were tuned.
    pub hops: usize,
    /// How many groups they were tuned in. A group's hops have the same settings.
    pub groups: usize,
}

impl Tuned {
    /// Whether settings for each hop are worth having.
    pub fn recommends_by_hop(&self) -> bool {
        self.by_hop.as_ref().is_some_and(|by_hop| {
            let rank = (by_hop.trial.standing).rank(&self.one_policy.standing, 0.0);
            by_hop.gain.map_or(rank.is_lt(), |gain| gain.is_real())
        })
    }

    /// What to use. If nothing kept the limits, the nearest miss.
    pub fn best(&self) -> &Trial {
        match &self.by_hop {
            Some(by_hop) if self.recommends_by_hop() => &by_hop.trial,
            _ => &self.one_policy,
        }
    }
}

impl Tuning<'_> {
    /// Whether each hop keeps timeouts of its own, so that the answer is a mode for a scenario and
    /// not one full set of settings.
    pub fn is_by_hop(&self) -> bool {
        self.scenarios.iter().any(|scenario| {
            let own_limits = |client: &Client| {
                client.mode.is_none() && scenario.policy.with(&client.policy) != scenario.policy
            };
            scenario.is_graph() || scenario.clients.iter().any(own_limits)
        })
    }

    /// Searches across all cores. The result does not depend on their number.
    pub fn run(&self) -> Result<Tuned, SimError> {
        let groups = self.is_by_hop().then(|| Groups::of(self.scenarios));
        let search = Search {
            scenarios: self.scenarios,
            modes: self.modes,
            limits: self.limits,
            seed: self.seed,
            confirming_runs: self.confirming_runs,
            express: self.express,
            groups: groups.transpose()?,
        };
        let mut everywhere = everywhere::climbs(&search)?;
        let mut by_hop = Vec::new();
        if let Some(groups) = search.groups.as_ref().filter(|it| it.each.len() > 1) {
            by_hop = by_hop::climbs(&search, groups, &everywhere)?;
            everywhere::adopt(&search, &mut everywhere, &by_hop)?;
        }

        let rivals = climb::ranked(&everywhere, |_| true);
        let confirmed = search.confirm(&rivals, search.first_fresh_seed())?;
        let (one_policy, unconfirmed) = confirmed.ok_or(SimError::NothingToTune)?;
        let all = || everywhere.iter().chain(&by_hop);
        let mut tuned = Tuned {
            one_policy,
            by_hop: None,
            by_mode: (everywhere.iter().map(Climb::best))
                .map(|best| (best.plan[0].mode, best.standing.clone()))
                .collect(),
            candidates: all().map(|climb| climb.tried.len()).sum(),
            unconfirmed,
            cut_short: all().any(|climb| climb.cut_short),
        };
        challenge(&search, &by_hop, &mut tuned)?;
        match &tuned.best().standing.stopped {
            Some(why) => Err(why.clone()),
            None => Ok(tuned),
        }
    }
}

/// Sets the best settings for each hop against the one policy, on the same fresh seeds.
fn challenge(search: &Search, by_hop: &[Climb], tuned: &mut Tuned) -> Result<(), SimError> {
    let challengers = climb::ranked(by_hop, |plan| !search.mode(plan).hops.is_empty());
    let seed = match tuned.one_policy.keeps_limits() {
        true => tuned.one_policy.seed,
        false => search.first_fresh_seed(),
    };
    let (Some(groups), Some((trial, unconfirmed))) =
        (&search.groups, search.confirm(&challengers, seed)?)
    else {
        return Ok(());
    };
    let both_keep_limits = |rival: &Trial| rival.keeps_limits() && trial.keeps_limits();
    if both_keep_limits(&tuned.one_policy) && trial.seed != tuned.one_policy.seed {
        let rival = tuned.one_policy.mode.clone();
        tuned.one_policy = search.trial(rival, trial.seed, trial.runs())?;
    }
    tuned.unconfirmed += unconfirmed;
    tuned.by_hop = Some(ByHop {
        gain: both_keep_limits(&tuned.one_policy).then(|| Gain::of(&trial, &tuned.one_policy)),
        trial,
        hops: groups.each.iter().map(|group| group.hops.len()).sum(),
        groups: groups.each.len(),
    });
    Ok(())
}
