//! The hops that a search may tune, in few enough groups to search.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use stormbreak::unstable::Resolved;
use stormbreak_scenario::{
    HopEntry, Limits, ModeEntry, OWN_POLICY_LANE, Scenario, Service, Topology,
};

use super::space::chosen_keys;
use crate::SimError;

/// Up to this many hops are tuned one by one.
const MOST_GROUPS: usize = 8;
/// More hops are grouped by band of layers, and by whether they call a service in trouble.
const BANDS: usize = MOST_GROUPS / 2;
/// How many of the hops' different limits a search starts from.
const MOST_STARTS: usize = 4;

/// The hops with the same two ends, in all the scenarios. A mode can only set them together.
#[derive(Clone, Debug)]
pub(super) struct Ends {
    from: String,
    to: String,
    /// The most hops that lie between a client and it.
    layer: usize,
    calls_trouble: bool,
    limits: Vec<Limits>,
}

/// Hops that get the same settings.
#[derive(Debug)]
pub(super) struct Group {
    pub(super) hops: Vec<Ends>,
    /// Its hops' own limits, with no timeouts, since a choice of settings holds none.
    pub(super) starts: Vec<Limits>,
    /// Its shortest deadline, and its longest.
    pub(super) deadlines: Vec<Option<Duration>>,
}

#[derive(Debug)]
pub(super) struct Groups {
    /// Every hop that is not pinned.
    pub(super) all: Group,
    /// The same hops, the clients' first.
    pub(super) each: Vec<Group>,
    /// The place of the group whose settings are the mode's `policy`, and whose hops go unlisted.
    unlisted: usize,
}

impl Group {
    fn of(hops: Vec<Ends>) -> Self {
        let limits = || hops.iter().flat_map(|ends| &ends.limits);
        let mut starts: Vec<Limits> = Vec::new();
        for &own in limits() {
            let start = Limits {
                attempt_timeout: None,
                deadline: None,
                ..own
            };
            starts
                .extend((starts.len() < MOST_STARTS && !starts.contains(&start)).then_some(start));
        }
        let deadlines = || limits().filter_map(|own| own.deadline);
        let mut deadlines = vec![deadlines().min(), deadlines().max()];
        deadlines.dedup();
        Self {
            hops,
            starts,
            deadlines,
        }
    }

    fn layer(&self) -> Option<usize> {
        self.hops.iter().map(|ends| ends.layer).min()
    }
}

impl Groups {
    pub(super) fn of(scenarios: &[Scenario]) -> Result<Self, SimError> {
        let (mut all, pinned) = tunable_hops(scenarios);
        if all.is_empty() {
            return Err(SimError::EveryHopPinned);
        }
        all.sort_by_key(|ends| ends.layer);
        // Listing these would change their pinned twins too, so only `policy` can reach them.
        let (twins, free): (Vec<Ends>, Vec<Ends>) = (all.iter().cloned())
            .partition(|ends| pinned.contains(&(ends.from.clone(), ends.to.clone())));
        let mut each: Vec<Group> = grouped(free).into_iter().map(Group::of).collect();
        let largest = (0..each.len()).rev().max_by_key(|&it| each[it].hops.len());
        let unlisted = largest.filter(|_| twins.is_empty()).unwrap_or(each.len());
        each.extend((!twins.is_empty()).then(|| Group::of(twins)));
        let all = Group::of(all);
        Ok(Self {
            all,
            each,
            unlisted,
        })
    }

    /// The mode that runs `plan`, which has one choice for all groups or one for each.
    pub(super) fn mode(&self, plan: &[Resolved]) -> ModeEntry {
        let mut mode = ModeEntry::named(OWN_POLICY_LANE);
        mode.policy = chosen_keys(plan.get(self.unlisted).unwrap_or(&plan[0]));
        for (group, policy) in self.each.iter().zip(plan.iter().map(chosen_keys)) {
            if policy != mode.policy {
                mode.hops.extend(group.hops.iter().map(|ends| HopEntry {
                    retry_on: None,
                    from: ends.from.clone(),
                    to: ends.to.clone(),
                    policy: policy.clone(),
                }));
            }
        }
        mode
    }

    /// Sets of groups that might be the only ones to retry: those that call a service in trouble,
    /// each layer, each group, and all.
    pub(super) fn shapes(&self) -> Vec<Vec<bool>> {
        let those = |retries: &dyn Fn(&Group) -> bool| self.each.iter().map(retries).collect();
        let mut shapes = vec![those(&|it| it.hops.iter().any(|ends| ends.calls_trouble))];
        for group in self.each.iter().rev() {
            shapes.push(those(&|it| it.layer() == group.layer()));
            shapes.push(those(&|it| std::ptr::eq(it, group)));
        }
        shapes.push(those(&|_| true));
        shapes
    }
}

/// `hops` are in order of layer.
fn grouped(hops: Vec<Ends>) -> Vec<Vec<Ends>> {
    if hops.len() <= MOST_GROUPS {
        return hops.into_iter().map(|ends| vec![ends]).collect();
    }
    let deepest = hops.last().map_or(0, |ends| ends.layer).max(1);
    let mut groups: BTreeMap<(usize, bool), Vec<Ends>> = BTreeMap::new();
    for ends in hops {
        // The clients have a band to themselves.
        let band = (ends.layer * (BANDS - 1)).div_ceil(deepest);
        let key = (band, ends.calls_trouble);
        groups.entry(key).or_default().push(ends);
    }
    groups.into_values().collect()
}

/// The hops that are not pinned, and the ends of those that are.
fn tunable_hops(scenarios: &[Scenario]) -> (Vec<Ends>, HashSet<(String, String)>) {
    let (mut all, mut places, mut pinned) = (Vec::new(), HashMap::new(), HashSet::new());
    for topology in scenarios.iter().map(Scenario::topology) {
        let (layers, trouble) = (layers(&topology), in_trouble(&topology));
        for hop in &topology.hops {
            let (from, to) = (hop.from.clone(), topology.services[hop.to].name.clone());
            if hop.mode.is_some() {
                pinned.insert((from, to));
                continue;
            }
            let place = *places.entry((from.clone(), to.clone())).or_insert_with(|| {
                all.push(Ends {
                    from,
                    to,
                    layer: 0,
                    calls_trouble: false,
                    limits: Vec::new(),
                });
                all.len() - 1
            });
            let ends = &mut all[place];
            ends.layer = ends.layer.max(hop.caller.map_or(0, |it| layers[it]));
            ends.calls_trouble |= trouble[hop.to];
            ends.limits.push(hop.limits);
        }
    }
    (all, pinned)
}

/// For each service, the most hops that lead from a client to it.
fn layers(topology: &Topology) -> Vec<usize> {
    let mut layers = vec![1; topology.services.len()];
    for caller in topology.callers_first() {
        for hop in &topology.hops[topology.services[caller].hops.clone()] {
            layers[hop.to] = layers[hop.to].max(layers[caller] + 1);
        }
    }
    layers
}

/// For each service, whether it has a fault or a rate limit, or fails more often than most.
fn in_trouble(topology: &Topology) -> Vec<bool> {
    let failure_rate = |service: &Service| service.spec.failure_rate;
    let mut rates: Vec<f64> = topology.services.iter().map(failure_rate).collect();
    rates.sort_by(f64::total_cmp);
    let median = rates[(rates.len() - 1) / 2];
    let in_trouble = |it: &Service| {
        !it.faults.is_empty() || it.spec.rate_limit.is_some() || failure_rate(it) > median
    };
    topology.services.iter().map(in_trouble).collect()
}
