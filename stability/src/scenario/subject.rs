//! One mode of a scenario, with its disturbances taken away: the system whose stability is in question.

use stormbreak::Settings;
use stormbreak::unstable::{GateRule, resolve};
use stormbreak_scenario::{Driver, Lane, Load};
use stormbreak_sim::SimError;

use super::demand::{Demand, looping_workers, requests_from};
use super::idle::Idle;

/// Failed calls after which the adaptive gate has seen an outage.
const CALLS_TO_TRIP: u32 = 20;

/// Services, their callers and their policies.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    /// It has no faults.
    pub(super) lane: Lane,
    pub(super) demand: Demand,
    /// For each service, its requests for one client call if nothing queues or is retried.
    pub(super) requests_per_call: Vec<f64>,
    /// One for each service.
    pub(super) idle: Vec<Idle>,
    /// For each hop, the share of its attempts that succeed while nothing queues.
    pub(super) hop_success: Vec<f64>,
}

impl Subject {
    pub(super) fn new(lane: &Lane) -> Result<Self, SimError> {
        let mut lane = lane.clone();
        (lane.topology.services.iter_mut()).for_each(|service| service.faults.clear());
        let demand = Demand::of(&lane.topology);
        let meant = per_call(&lane, &demand, |_| 1.0);
        let (idle, hop_success) = match lane.topology.is_graph() {
            true => Idle::measured(&lane, &demand.shares)?,
            false => Idle::worked_out(&lane, &demand.shares)?,
        };
        let requests_per_call = sent(&meant, &idle);
        Ok(Self {
            lane,
            demand,
            requests_per_call,
            idle,
            hop_success,
        })
    }

    /// Like `requests_per_call`, if each client makes only the share of its calls that `kept` says.
    pub(super) fn requests_per_call_if(&self, kept: impl Fn(usize) -> f64) -> Vec<f64> {
        sent(&per_call(&self.lane, &self.demand, kept), &self.idle)
    }

    pub(super) fn is_graph(&self) -> bool {
        self.lane.topology.is_graph()
    }

    /// Whether some client is a loop, which calls less often as its calls take longer.
    pub(super) fn loops(&self) -> bool {
        (self.lane.topology.loads.iter()).any(|client| looping_workers(client) > 0)
    }

    /// The clients, scaled together to make `load`.
    pub(super) fn clients_at(&self, load: f64) -> Vec<Load> {
        self.demand.clients_at(&self.lane.topology, load)
    }

    /// The workers of all loops at `load`.
    pub(super) fn workers_at(&self, load: f64) -> u64 {
        let clients = self.clients_at(load);
        clients.iter().map(looping_workers).map(u64::from).sum()
    }

    /// Whether the steady load sends anything along `hop`.
    pub(super) fn uses(&self, hop: usize) -> bool {
        let spec = &self.lane.topology.hops[hop];
        match spec.caller {
            Some(caller) => self.requests_per_call[caller] * spec.share > 0.0,
            None => self.demand.shares[hop] > 0.0,
        }
    }

    /// For each service, whether some client's success depends on it.
    pub(super) fn needed(&self) -> Vec<bool> {
        let topology = &self.lane.topology;
        let mut needed = vec![false; topology.services.len()];
        for index in self.used_hops() {
            let hop = &topology.hops[index];
            needed[hop.to] |= !hop.optional && hop.caller.is_none_or(|it| needed[it]);
        }
        needed
    }

    /// The hops that the steady load uses, each after all that lead to its caller.
    pub(super) fn used_hops(&self) -> impl Iterator<Item = usize> {
        let topology = &self.lane.topology;
        let inner = topology.callers_first().into_iter();
        let inner = inner.flat_map(|service| topology.services[service].hops.clone());
        ((0..topology.loads.len()).chain(inner)).filter(|&hop| self.uses(hop))
    }

    /// The seconds of outage after which every instance's gate has met enough failures to act on.
    /// `None` if the load meets no gate.
    pub(super) fn secs_to_trip(&self) -> Result<Option<f64>, SimError> {
        let mut topology = self.lane.topology.clone();
        topology.loads = self.clients_at(self.demand.load);
        let (rates, mut longest) = (topology.calls_by_hop(Load::peak_rate), None);
        for index in self.used_hops().filter(|&hop| rates[hop] > 0.0) {
            let calls = match resolve(&self.lane.hops[index].settings)?.gate {
                GateRule::None {} => continue,
                GateRule::Limit(_) => 0,
                GateRule::Adaptive(_) => CALLS_TO_TRIP,
                // Half as many again, since calls fall unevenly.
                GateRule::Breaker(rule) => rule.window.max(rule.min_calls) * 3 / 2,
            };
            let hop = &topology.hops[index];
            let instances = if hop.shares_policy { 1 } else { hop.instances };
            longest = Some(
                (f64::from(calls) * f64::from(instances) / rates[index])
                    .max(longest.unwrap_or(0.0)),
            );
        }
        Ok(longest)
    }

    pub(super) fn name_of(&self, service: usize) -> &str {
        &self.lane.topology.services[service].name
    }

    /// Each policy that clients use, with the share of the load that goes through it.
    pub(super) fn callers(&self) -> Vec<((&Settings, Driver), f64)> {
        let mut callers = Vec::new();
        for (hop, &share) in self.demand.shares.iter().enumerate() {
            let policy = self.lane.policy_of(hop);
            match callers.iter_mut().find(|(known, _)| *known == policy) {
                Some((_, total)) => *total += share,
                None if share > 0.0 => callers.push((policy, share)),
                None => {}
            }
        }
        callers
    }
}

/// Of the requests `meant` for each service, those that no earlier failure spares it.
fn sent(meant: &[f64], idle: &[Idle]) -> Vec<f64> {
    let each = meant.iter().zip(idle);
    each.map(|(meant, it)| meant * (1.0 - it.spared)).collect()
}

/// For each service, its requests for one client call if every first attempt succeeds.
fn per_call(lane: &Lane, demand: &Demand, kept: impl Fn(usize) -> f64) -> Vec<f64> {
    let shares = demand.shares.iter().enumerate();
    let calls = shares.map(|(client, share)| share * kept(client));
    // The shares add up to 1 only roughly, and a lone service gets exactly one request a call.
    let all: f64 = demand.shares.iter().sum();
    let requests = requests_from(&lane.topology, calls);
    requests.iter().map(|requests| requests / all).collect()
}
