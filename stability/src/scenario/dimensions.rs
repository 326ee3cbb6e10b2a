//! The figures that set the scale of every experiment on a subject.

use stormbreak::unstable::{BudgetRule, GateRule, Resolved, resolve};
use stormbreak_scenario::{Abandoned, Load, Waiting};
use stormbreak_sim::SimError;

use super::idle::{patience, secs};
use super::subject::Subject;

/// A caller with no timeout counts as one that waits this many seconds.
const ENDLESS_PATIENCE: f64 = 60.0;

/// Retries that multiply past this swamp any service, so more makes no difference.
const MOST_AMPLIFICATION: f64 = 1e6;

/// What the callers' policies and the services imply together.
#[derive(Clone, Debug)]
pub(super) struct Dimensions {
    /// Calls a second at which first attempts alone saturate the bottleneck.
    pub(super) capacity: f64,
    /// The service that saturates first.
    pub(super) bottleneck: usize,
    /// The load from which it cannot be healthy: the capacity, or more where loops slow down.
    pub(super) ceiling: f64,
    /// Seconds for which the least patient caller waits for one attempt.
    pub(super) patience: f64,
    /// The most seconds that a call can last, on any hop.
    pub(super) longest_call: f64,
    /// The seconds of outage that it takes to trip every gate.
    pub(super) to_trip: f64,
    /// Whether a budget, a gate or a shield remembers what earlier calls met.
    pub(super) keeps_state: bool,
    /// One for each service.
    pub(super) services: Vec<ServiceDimensions>,
}

/// The same for one service. A limit that it does not have is infinite.
#[derive(Clone, Copy, Debug)]
pub(super) struct ServiceDimensions {
    /// Requests a second that its workers get through. Cutting off abandoned work raises it.
    pub(super) throughput: f64,
    /// That, or its rate limit if that is less.
    pub(super) capacity: f64,
    /// Its requests a second at the load that saturates the first of the services below it.
    pub(super) room_below: f64,
    /// The most requests that may wait, if any ever do.
    pub(super) full_queue: Option<f64>,
    /// Seconds for which its least patient caller waits for one attempt.
    pub(super) patience: f64,
    /// The most attempts that one call can become on its way here.
    pub(super) amplification: f64,
    /// Whether hops or a shared policy tie it to a limit. If not, it is left out of every run.
    pub(super) is_involved: bool,
}

impl Dimensions {
    /// `None` if no service that the load reaches has a limit.
    pub(super) fn of(subject: &Subject) -> Result<Option<Self>, SimError> {
        let (lane, topology) = (&subject.lane, &subject.lane.topology);
        let mut services: Vec<ServiceDimensions> = (0..topology.services.len())
            .map(|service| ServiceDimensions::uncalled(subject, service))
            .collect();
        let (mut longest_call, mut patiences) = (0.0_f64, vec![f64::INFINITY; lane.hops.len()]);
        let mut keeps_state = topology.services.iter().any(|it| it.spec.shield.is_on());
        for index in subject.used_hops() {
            let (hop, policy) = (&topology.hops[index], resolve(&lane.hops[index].settings)?);
            let attempts = f64::from(policy.attempt_limit());
            let above = hop.caller.map_or(1.0, |it| services[it].amplification);
            let called = &mut services[hop.to];
            patiences[index] = patience(&policy);
            called.patience = called.patience.min(patiences[index]);
            called.amplification =
                (above * attempts).clamp(called.amplification, MOST_AMPLIFICATION);
            longest_call = longest_call.max(lifetime(&policy));
            keeps_state |= policy.budget != BudgetRule::None {} || policy.gate != GateRule::None {};
        }
        find_room_below(subject, &mut services);
        find_involved(subject, &mut services);

        let saturation = |requests_per_call: &[f64]| {
            let loads = services.iter().zip(requests_per_call);
            let loads = loads.map(|(service, requests)| service.capacity / requests);
            let finite = loads.enumerate().filter(|(_, load)| load.is_finite());
            finite.min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let Some((bottleneck, capacity)) = saturation(&subject.requests_per_call) else {
            return Ok(None);
        };
        // A loop is at its slowest while still succeeding when each call takes all its patience.
        let slowest = subject.requests_per_call_if(|client| match topology.loads[client] {
            ref looping @ Load::Loop { pool, .. } => {
                let turn = pool.pause.as_secs_f64() + or_endless(patiences[client]);
                (f64::from(pool.workers) / turn / looping.peak_rate()).min(1.0)
            }
            _ => 1.0,
        });
        Ok(Some(Self {
            capacity,
            bottleneck,
            ceiling: saturation(&slowest).map_or(capacity, |(_, load)| load),
            patience: patiences.into_iter().fold(f64::INFINITY, f64::min),
            longest_call,
            to_trip: subject.secs_to_trip()?.unwrap_or(0.0),
            keeps_state,
            services,
        }))
    }

    /// The share of the clients' calls that go to services that are involved.
    pub(super) fn involved_share(&self, subject: &Subject) -> f64 {
        let clients = (subject.lane.topology.hops.iter()).zip(&subject.demand.shares);
        let apart = clients.filter(|(hop, _)| !self.services[hop.to].is_involved);
        1.0 - apart.map(|(_, share)| share).sum::<f64>()
    }

    /// The requests to those services for one client call.
    pub(super) fn involved_requests(&self, subject: &Subject) -> f64 {
        let each = self.services.iter().zip(&subject.requests_per_call);
        (each.filter_map(|(service, requests)| service.is_involved.then_some(requests))).sum()
    }
}

fn or_endless(secs: f64) -> f64 {
    match secs.is_finite() {
        true => secs,
        false => ENDLESS_PATIENCE,
    }
}

/// The most seconds that a call can last, with its waits and its time at a gate.
fn lifetime(policy: &Resolved) -> f64 {
    let unheld = secs(policy.longest_call());
    or_endless(match policy.gate {
        GateRule::Adaptive(_) | GateRule::Limit(_) if policy.deadline.is_some() => {
            secs(policy.deadline)
        }
        _ => unheld,
    })
}

fn find_involved(subject: &Subject, services: &mut [ServiceDimensions]) {
    let (mut neighbours, mut sidecar) = (vec![Vec::new(); services.len()], None);
    for hop in subject
        .used_hops()
        .map(|it| &subject.lane.topology.hops[it])
    {
        let sharer = hop.shares_policy.then(|| *sidecar.get_or_insert(hop.to));
        if let Some(other) = hop.caller.or(sharer) {
            neighbours[other].push(hop.to);
            neighbours[hop.to].push(other);
        }
    }
    let is_limit =
        |&it: &usize| services[it].capacity.is_finite() && subject.requests_per_call[it] > 0.0;
    let mut found: Vec<usize> = (0..services.len()).filter(is_limit).collect();
    while let Some(service) = found.pop() {
        services[service].is_involved = true;
        found.append(&mut neighbours[service]);
    }
}

fn find_room_below(subject: &Subject, services: &mut [ServiceDimensions]) {
    let (topology, requests) = (&subject.lane.topology, &subject.requests_per_call);
    // For each service, the load that saturates it or one below it.
    let mut saturating = vec![f64::INFINITY; services.len()];
    let callees_first = topology.callers_first().into_iter().rev();
    for index in callees_first.filter(|&it| requests[it] > 0.0) {
        let hops = (topology.services[index].hops.clone()).filter(|&hop| subject.uses(hop));
        let below = hops.map(|hop| saturating[topology.hops[hop].to]);
        let below = below.fold(f64::INFINITY, f64::min);
        services[index].room_below = below * requests[index];
        saturating[index] = below.min(services[index].capacity / requests[index]);
    }
}

impl ServiceDimensions {
    fn uncalled(subject: &Subject, index: usize) -> Self {
        let (service, idle) = (&subject.lane.topology.services[index], subject.idle[index]);
        let spec = &service.spec;
        let mut held = spec.service_time.mean_secs();
        if service.waiting == Waiting::Hold {
            held += idle.waiting_secs;
        }
        if spec.abandoned == Abandoned::Drop && idle.attempt_secs > 0.0 {
            held = held.min(idle.attempt_secs);
        }
        let throughput = spec.workers.map_or(f64::INFINITY, f64::from) / held;
        let admitted = spec.rate_limit.map_or(f64::INFINITY, |it| it.per_second);
        Self {
            throughput,
            capacity: throughput.min(admitted),
            room_below: f64::INFINITY,
            full_queue: spec.queue.filter(|_| throughput.is_finite()).map(f64::from),
            patience: f64::INFINITY,
            amplification: 1.0,
            is_involved: false,
        }
    }

    /// Requests a second at which its backlog is worked off, here and below.
    pub(super) fn drain(&self) -> f64 {
        self.throughput.min(self.room_below)
    }

    /// Whether requests can wait for its workers.
    pub(super) fn queues(&self) -> bool {
        self.throughput.is_finite()
    }
}
