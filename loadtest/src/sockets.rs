//! How a process that runs both agents divides its connections between them.

use stormbreak_scenario::Topology;
use stormbreak_service::descriptors;

/// The most attempts in flight of each agent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shares {
    pub(crate) clients: usize,
    pub(crate) services: usize,
}

impl Shares {
    /// Retries multiply on the way down, so services that make hops get most.
    pub(crate) fn of(topology: &Topology) -> Self {
        let other_listeners = topology.services.len() - 1;
        let all = descriptors::connections(2).saturating_sub(other_listeners / 2);
        let makes_hops = topology.hops.iter().any(|hop| hop.caller.is_some());
        let services = if makes_hops { all * 2 / 3 } else { 0 };
        Self {
            clients: all - services,
            services,
        }
    }
}
