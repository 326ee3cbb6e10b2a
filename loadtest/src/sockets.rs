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
    /// Retries multiply on the way down, so services that make hops in any of the lanes get most.
    pub(crate) fn of<'a>(lanes: impl IntoIterator<Item = &'a Topology>) -> Self {
        let (mut other_listeners, mut makes_hops) = (0, false);
        for topology in lanes {
            other_listeners = other_listeners.max(topology.services.len() - 1);
            makes_hops |= topology.hops.iter().any(|hop| hop.caller.is_some());
        }
        let all = descriptors::connections(2).saturating_sub(other_listeners / 2);
        let services = if makes_hops { all * 2 / 3 } else { 0 };
        Self {
            clients: all - services,
            services,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hops_that_only_one_mode_makes_get_their_share() {
        let file = "{duration: 1s, clients: [{rate: 1, to: a}], services: [{name: a}, {name: b}],
            modes: [{name: chained, services: [{name: a, calls: [{to: b}]}]}]}";
        let scenario = stormbreak_scenario::parse(file, "test", &[]).unwrap();
        let [plain, chained] = ["none", "chained"].map(|it| scenario.lane(it).unwrap().topology);
        assert_eq!(Shares::of([&plain]).services, 0);
        let shares = Shares::of([&plain, &chained]);
        assert!(shares.services > shares.clients);
    }
}
