//! The policy states of one lane, and which of them each call goes through.
//!
//! A process is taken to be written as the library suggests: hops with the same settings use one
//! policy, which keeps a budget and a gate for each host. Hops to one host that differ only in what
//! a single call can override share them too.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use stormbreak::unstable::{self, CallOptions, Resolved};
use stormbreak::{Policy, SettingsError};

use crate::lane::Lane;
use crate::modes::Driver;

/// A budget and a gate for each instance of each caller, and each host that it calls.
#[derive(Debug)]
pub struct Policies {
    all: Vec<Policy>,
    of_hop: Vec<(Range<usize>, CallOptions)>,
}

/// The processes whose memory a policy lives in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    /// Those of one hop, which shares with no other.
    Hop(usize),
    Sidecar,
    Service(usize),
}

/// Hops that go through the same budgets and gates.
pub(crate) struct Sharers<'a> {
    owner: Owner,
    host: &'a str,
    driver: Driver,
    /// With the loosest of their limits. A hop with tighter ones overrides them for each call.
    settings: Resolved,
    pub(crate) hops: Vec<usize>,
}

impl Sharers<'_> {
    /// Whether these would share with `other`, but for their settings.
    pub(crate) fn meet(&self, other: &Self) -> bool {
        (self.owner, self.host) == (other.owner, other.host)
    }
}

/// `settings`, loosened to allow all that `other` does.
fn loosened(settings: Resolved, other: &Resolved) -> Resolved {
    let longer = |a: Option<Duration>, b: Option<Duration>| Some(a?.max(b?));
    Resolved {
        max_attempts: settings.max_attempts.max(other.max_attempts),
        attempt_timeout: longer(settings.attempt_timeout, other.attempt_timeout),
        deadline: longer(settings.deadline, other.deadline),
        ..settings
    }
}

/// Groups the hops of `lane`, in the order of each group's first.
pub(crate) fn sharers(lane: &Lane) -> Result<Vec<Sharers<'_>>, SettingsError> {
    let mut groups: Vec<Sharers<'_>> = Vec::new();
    let mut by_host: HashMap<(Owner, &str), Vec<usize>> = HashMap::new();
    for (index, (hop, policy)) in lane.topology.hops.iter().zip(&lane.hops).enumerate() {
        let owner = match hop.caller {
            // It has a controller of its own, which must not retune another hop's budget.
            _ if policy.pinned && policy.driver == Driver::Dirb => Owner::Hop(index),
            Some(service) => Owner::Service(service),
            None if hop.shares_policy => Owner::Sidecar,
            None => Owner::Hop(index),
        };
        let host = &*lane.topology.services[hop.to].host;
        let (settings, driver) = (unstable::resolve(&policy.settings)?, policy.driver);
        let candidates = by_host.entry((owner, host)).or_default();
        let fits = |group: &Sharers<'_>| {
            group.driver == driver
                && loosened(group.settings, &settings) == loosened(settings, &group.settings)
        };
        if let Some(&found) = candidates.iter().find(|&&group| fits(&groups[group])) {
            groups[found].settings = loosened(groups[found].settings, &settings);
            groups[found].hops.push(index);
        } else {
            candidates.push(groups.len());
            groups.push(Sharers {
                owner,
                host,
                driver,
                settings,
                hops: vec![index],
            });
        }
    }
    Ok(groups)
}

/// What a call on `hop` must override to have its own limits, and which endpoint it is for.
fn call_options(lane: &Lane, hop: usize, shared: &Resolved) -> Result<CallOptions, SettingsError> {
    let own = unstable::resolve(&lane.hops[hop].settings)?;
    let route = &lane.topology.services[lane.topology.hops[hop].to].route;
    let path = route.split(['?', '#']).next().unwrap_or(route);
    Ok(CallOptions {
        seed: None,
        endpoint: Some(unstable::endpoint("GET", path.trim_start_matches('/'))),
        max_attempts: Some(own.max_attempts).filter(|&own| own != shared.max_attempts),
        attempt_timeout: (own.attempt_timeout).filter(|&own| Some(own) != shared.attempt_timeout),
        deadline: own.deadline.filter(|&own| Some(own) != shared.deadline),
    })
}

impl Policies {
    /// Fresh policies for one run of `lane`.
    pub fn new(lane: &Lane) -> Result<Self, SettingsError> {
        let mut all: Vec<Policy> = Vec::new();
        let mut of_hop = vec![Default::default(); lane.hops.len()];
        // The policies that each owner has built. Their own states serve the first host.
        let mut built: HashMap<Owner, Vec<(Resolved, Range<usize>)>> = HashMap::new();
        for group in sharers(lane)? {
            let instances = match group.owner {
                Owner::Sidecar => 1,
                _ => lane.topology.hops[group.hops[0]].instances.max(1) as usize,
            };
            let places = all.len()..all.len() + instances;
            let built = built.entry(group.owner).or_default();
            match built.iter().find(|(theirs, _)| *theirs == group.settings) {
                Some((_, policies)) if group.driver == Driver::Library => {
                    for policy in policies.clone() {
                        all.push(unstable::destination(&all[policy], group.host));
                    }
                }
                _ => {
                    let settings = group.settings.settings();
                    for _ in 0..instances {
                        all.push(settings.build()?);
                    }
                    built.extend(
                        (group.driver == Driver::Library).then(|| (group.settings, places.clone())),
                    );
                }
            }
            for &hop in &group.hops {
                of_hop[hop] = (places.clone(), call_options(lane, hop, &group.settings)?);
            }
        }
        Ok(Self { all, of_hop })
    }

    /// Every policy, in the order of the hops.
    #[inline]
    pub fn all(&self) -> &[Policy] {
        &self.all
    }

    /// The places in [`all`](Self::all) of the policies that `hop` uses.
    pub fn places_of(&self, hop: usize) -> Range<usize> {
        self.of_hop[hop].0.clone()
    }

    /// The policy that one instance uses on `hop`, and what a call through it must be given.
    #[inline]
    pub fn for_call(&self, hop: u32, instance: u32) -> (&Policy, CallOptions) {
        let (places, options) = &self.of_hop[hop as usize];
        let place = (places.start + instance as usize).min(places.end - 1);
        (&self.all[place], *options)
    }

    /// Whether any budget or gate counts a call as its own. None should once all have ended.
    pub fn hold_permits(&self) -> bool {
        self.all.iter().map(Policy::snapshot).any(|state| {
            let (budget, gate) = (state.budget, state.gate);
            [
                budget.in_flight,
                budget.active_retries,
                gate.in_flight,
                gate.waiting,
            ] != [0; 4]
        })
    }
}
