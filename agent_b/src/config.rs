//! What an agent starts with.

use std::collections::HashMap;
use std::sync::Arc;

use stormbreak_scenario::{Hop, Lane, ShieldSpec, Topology};

use crate::faults::Faults;
use crate::upstream::Upstream;

/// What a scenario's services are like.
#[derive(Clone, Debug)]
pub struct Config {
    /// The services as a lane that is no mode's has them.
    pub(crate) topology: Topology,
    /// Where there are several services, each mode's own. The default mode is first.
    pub(crate) modes: Vec<Lane>,
    /// Where there is one service, the shield that each mode gives it, by `mode_key`.
    pub(crate) shields: HashMap<String, ShieldSpec>,
    /// The place of the service that the flags describe.
    pub(crate) service: usize,
    /// That service's ways to fail, until `PUT /faults` replaces them.
    pub(crate) ways_to_fail: Faults,
    /// The seed of service times and failures.
    pub(crate) seed: u64,
    /// The real service that it stands in front of.
    pub(crate) upstream: Option<Arc<Upstream>>,
}

impl Config {
    /// The services of one lane of a run.
    pub fn of_lane(lane: &Lane, seed: u64) -> Self {
        let topology = lane.topology.clone();
        Self {
            modes: Vec::from_iter(topology.is_graph().then(|| lane.clone())),
            shields: HashMap::new(),
            service: topology.hops[0].to,
            topology,
            ways_to_fail: Faults::default(),
            seed,
            upstream: None,
        }
    }

    /// What holds at `service` outside its scheduled windows, until `PUT /faults` replaces it.
    pub(crate) fn faults_of(&self, service: usize) -> Faults {
        let ways = (service == self.service).then(|| self.ways_to_fail.clone());
        Faults {
            failure_rate: self.topology.services[service].spec.failure_rate,
            ..ways.unwrap_or_default()
        }
    }

    /// The services in each form that a lane can give them.
    pub fn topologies(&self) -> impl Iterator<Item = &Topology> {
        std::iter::once(&self.topology).chain(self.modes.iter().map(|mode| &mode.topology))
    }

    fn hops_of(&self, service: usize) -> impl Iterator<Item = &Hop> {
        (self.topologies()).flat_map(move |it| &it.hops[it.services[service].hops.clone()])
    }

    /// The places of the services that `service` calls in any mode. Some may repeat.
    pub(crate) fn callees(&self, service: usize) -> impl Iterator<Item = usize> {
        self.hops_of(service).map(|hop| hop.to)
    }

    /// The places of the services, each before all that it calls in any mode. Where two modes call
    /// in opposite directions, those on and below that cycle are left out.
    pub(crate) fn callers_first(&self) -> Vec<usize> {
        let mut merged = self.topology.clone();
        merged.hops.clear();
        for (index, service) in merged.services.iter_mut().enumerate() {
            let first = merged.hops.len();
            merged.hops.extend(self.hops_of(index).cloned());
            service.hops = first..merged.hops.len();
        }
        merged.callers_first()
    }
}
