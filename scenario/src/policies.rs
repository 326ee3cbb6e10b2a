//! The policy states of one lane, and which of them each call goes through.

use std::ops::Range;

use stormbreak::{Policy, SettingsError};

use crate::lane::Lane;

/// A policy for each instance of each hop, or one for all the hops that share it.
#[derive(Debug)]
pub struct Policies {
    all: Vec<Policy>,
    of_hop: Vec<Range<usize>>,
}

impl Policies {
    /// Fresh policies for one run of `lane`.
    pub fn new(lane: &Lane) -> Result<Self, SettingsError> {
        let (mut all, mut of_hop, mut shared) = (Vec::new(), Vec::new(), None);
        for (index, hop) in lane.topology.hops.iter().enumerate() {
            let next = all.len();
            let states = if hop.shares_policy {
                shared.get_or_insert(next..next + 1).clone()
            } else {
                next..next + hop.instances.max(1) as usize
            };
            for _ in next..states.end {
                all.push(lane.policy_of(index).0.build()?);
            }
            of_hop.push(states);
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
        self.of_hop[hop].clone()
    }

    /// The place in [`all`](Self::all) of the policy that one instance uses.
    #[inline]
    pub fn place_of(&self, hop: u32, instance: u32) -> usize {
        let places = &self.of_hop[hop as usize];
        (places.start + instance as usize).min(places.end - 1)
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
