//! How much is tried on a subject, so that hundreds of services are answered too.

use stormbreak_scenario::Waiting;

use super::dimensions::Dimensions;
use super::subject::Subject;

/// Bounds on the services that are shocked.
const SUSPECTS: (usize, usize) = (2, 8);

/// One more service is shocked for each time that the cost goes into this.
const COST_OF_SUSPECTS: f64 = 25_000.0;

/// Up to this cost a search takes the best of three runs, there is a map, and remedies are searched
/// for their mildest setting.
const THOROUGH_COST: f64 = 5_000.0;

/// The other services are shocked once each, while their costs at the load add up to no more.
const COST_OF_OTHERS: f64 = 500_000.0;

/// Past this cost one answer would take hours.
pub(super) const MOST_COST: f64 = 1e6;

/// What is tried.
#[derive(Clone, Debug)]
pub(super) struct Effort {
    /// Requests in one simulated second at capacity, over all services.
    pub(super) cost: f64,
    /// The services that are shocked, the likeliest to tip the system first.
    pub(super) suspects: Vec<usize>,
    /// How many others were shocked only at the scenario's load.
    pub(super) tried_once: usize,
    /// The rest of those that are involved, in the same order.
    pub(super) untried: Vec<usize>,
}

impl Effort {
    /// For a subject that is simulated `factor` times smaller.
    pub(super) fn of(subject: &Subject, dimensions: &Dimensions, factor: f64) -> Self {
        let cost = dimensions.capacity / factor * dimensions.involved_requests(subject);
        let mut suspects = likeliest_first(subject, dimensions);
        let most = ((COST_OF_SUSPECTS / cost) as usize).clamp(SUSPECTS.0, SUSPECTS.1);
        let untried = suspects.split_off(most.min(suspects.len()));
        Self {
            cost,
            suspects,
            tried_once: 0,
            untried,
        }
    }

    /// How many of the untried services can be shocked once at this share of capacity.
    pub(super) fn affordable_others(&self, utilisation: f64) -> usize {
        ((COST_OF_OTHERS / (self.cost * utilisation.min(1.0))) as usize).min(self.untried.len())
    }

    pub(super) fn is_thorough(&self) -> bool {
        self.cost <= THOROUGH_COST
    }
}

/// Services with a limit, by how far retries could overload them, and after every two of those one
/// without, whose stall holds workers above it or saves up a burst for those below.
fn likeliest_first(subject: &Subject, dimensions: &Dimensions) -> Vec<usize> {
    let (topology, services) = (&subject.lane.topology, &dimensions.services);
    let own: Vec<f64> = (services.iter().zip(&subject.requests_per_call))
        .map(|(service, requests)| service.amplification * requests / service.capacity)
        .collect();
    let (mut above, mut below) = (vec![0.0_f64; own.len()], own.clone());
    let order = topology.callers_first();
    let callees = |service: usize| topology.hops[topology.services[service].hops.clone()].iter();
    for &service in &order {
        let holds = topology.services[service].waiting == Waiting::Hold;
        let at_stake = above[service].max(if holds { own[service] } else { 0.0 });
        callees(service).for_each(|hop| above[hop.to] = above[hop.to].max(at_stake));
    }
    for &service in order.iter().rev() {
        below[service] = callees(service).fold(own[service], |most, hop| most.max(below[hop.to]));
    }

    // Of equals the deepest comes first, since more layers retry it.
    let reached = (order.into_iter().rev())
        .filter(|&it| services[it].is_involved && subject.requests_per_call[it] > 0.0);
    let (mut limited, mut unlimited): (Vec<_>, Vec<_>) = reached.partition(|&it| own[it] > 0.0);
    limited.sort_by(|&a, &b| own[b].total_cmp(&own[a]));
    let at_stake = |service: usize| above[service].max(below[service]);
    unlimited.sort_by(|&a, &b| at_stake(b).total_cmp(&at_stake(a)));
    // The bottleneck bounds the safe load even if nothing is retried, so it is always tried.
    if let Some(place @ 2..) = limited.iter().position(|&it| it == dimensions.bottleneck) {
        limited[1..=place].rotate_right(1);
    }
    let (mut ranked, mut unlimited) = (Vec::new(), unlimited.into_iter());
    for pair in limited.chunks(2) {
        ranked.extend(pair.iter().copied().chain(unlimited.next()));
    }
    ranked.extend(unlimited);
    ranked
}
