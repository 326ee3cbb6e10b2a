//! Who calls whom. The engines and the measures read this, and never the keys of a scenario file.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use crate::load::Load;
use crate::model::{
    BackendSpec, CallSpec, Client, Fault, Limits, ModeEntry, Scenario, ServiceSpec, Waiting,
};

/// The services of a run, the hops to them, and the load that starts calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    /// How long calls keep starting.
    pub duration: Duration,
    /// What is called, in the file's order. No path of hops leads back to its start.
    pub services: Vec<Service>,
    /// The clients' own hops come first. An event names its hop by its place here.
    pub hops: Vec<Hop>,
    /// What starts calls on each client's hop, in the same order.
    pub loads: Vec<Load>,
}

/// Workers behind a queue, what goes wrong with them, and whom they call.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    /// What reports and logs call it.
    pub name: String,
    /// Its capacity and queue rules.
    pub spec: BackendSpec,
    /// The windows in which it fails or slows down.
    pub faults: Vec<Fault>,
    /// The places in [`Topology::hops`] of the hops that it makes.
    pub hops: Range<usize>,
    /// Whether it starts them all at once.
    pub parallel: bool,
    /// What becomes of a request's worker while they run.
    pub waiting: Waiting,
    /// Its processes. Each request's hops are made by one of them.
    pub instances: u32,
    /// The host that a caller's policy sees.
    pub host: String,
    /// The path that a caller's policy sees.
    pub route: String,
}

/// A caller calling a service. Each time is a call in the library's sense, with its own attempts.
#[derive(Clone, Debug, PartialEq)]
pub struct Hop {
    /// The caller's name.
    pub from: String,
    /// The caller's place in [`Topology::services`], unless it is a client.
    pub caller: Option<usize>,
    /// The service's place in [`Topology::services`].
    pub to: usize,
    /// The caller's processes. Each call is made by one of them.
    pub instances: u32,
    /// Whether it is a client's, and uses the one policy state of all such, as behind a sidecar.
    pub shares_policy: bool,
    /// The mode that it is pinned to, whichever is being compared.
    pub mode: Option<String>,
    /// Its own limits, or the scenario's. A mode's settings are laid over them.
    pub limits: Limits,
    /// How many calls one request makes on it.
    pub times: u32,
    /// The share of the clients' calls that need it.
    pub share: f64,
    /// Whether its caller succeeds even if it fails.
    pub optional: bool,
}

/// How flags and the paths of figures name a hop: `orders.payments`.
pub fn hop_name(from: &str, to: &str) -> String {
    format!("{from}.{to}")
}

impl Scenario {
    /// Lowers the file's keys to services and hops.
    pub fn topology(&self) -> Topology {
        self.lower_services(&self.services_under(&ModeEntry::default()))
    }

    pub(crate) fn lower_services(&self, specs: &[ServiceSpec]) -> Topology {
        let places: HashMap<&str, usize> = (specs.iter().map(|it| &*it.name)).zip(0..).collect();
        // Only the one service of a scenario may go unnamed.
        let place = |name: Option<&str>| name.and_then(|it| places.get(it)).map_or(0, |it| *it);
        let client_hop = |client: &Client| Hop {
            from: client.name.clone(),
            caller: None,
            to: place(client.to.as_deref()),
            instances: client.instances,
            shares_policy: self.shared_policy && client.mode.is_none(),
            mode: client.mode.clone(),
            limits: self.policy.with(&client.policy),
            times: 1,
            share: 1.0,
            optional: false,
        };
        let mut hops: Vec<Hop> = self.clients.iter().map(client_hop).collect();
        let mut services = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let (first, instances) = (hops.len(), spec.instances.unwrap_or(1));
            hops.extend(spec.calls().iter().map(|call: &CallSpec| Hop {
                from: spec.name.clone(),
                caller: Some(index),
                to: place(Some(&call.to)),
                instances,
                shares_policy: false,
                mode: call.mode.clone(),
                limits: self.policy.with(&call.policy),
                times: call.times,
                share: call.share.unwrap_or(1.0),
                optional: call.optional,
            }));
            services.push(Service {
                name: spec.name.clone(),
                spec: spec.laid_over(&BackendSpec::default()),
                faults: Vec::new(),
                hops: first..hops.len(),
                parallel: spec.parallel.unwrap_or(false),
                waiting: spec.waiting.unwrap_or_default(),
                instances,
                host: spec.host.as_ref().unwrap_or(&spec.name).clone(),
                route: spec.route.as_ref().unwrap_or(&spec.name).clone(),
            });
        }
        for fault in &self.faults {
            let struck = &mut services[place(fault.service.as_deref())];
            struck.faults.push(fault.clone());
        }
        let mut topology = Topology {
            duration: self.duration,
            services,
            hops,
            loads: Vec::new(),
        };
        let usual = topology.usual_secs();
        let load = |(client, hop): (&Client, &Hop)| {
            let usual_call = Duration::try_from_secs_f64(usual[hop.to]);
            Load::of(client, usual_call.unwrap_or(Duration::MAX))
        };
        topology.loads = self.clients.iter().zip(&topology.hops).map(load).collect();
        topology
    }
}

impl Topology {
    /// Each client's hop, with its load.
    pub fn clients(&self) -> impl Iterator<Item = (&Hop, &Load)> {
        self.hops.iter().zip(&self.loads)
    }

    /// Whether it has more than one service.
    pub fn is_graph(&self) -> bool {
        self.services.len() > 1
    }

    /// Whether some hop is needed by only a share of the clients' calls.
    pub fn draws_hops(&self) -> bool {
        self.hops.iter().any(|hop| hop.share < 1.0)
    }

    /// The service that the first client calls. Whatever relies on a scenario having only one
    /// service asks for it here.
    pub fn backend(&self) -> &Service {
        &self.services[self.hops[0].to]
    }

    /// The name of the hop at `index`.
    pub fn hop_name(&self, index: usize) -> String {
        let hop = &self.hops[index];
        hop_name(&hop.from, &self.services[hop.to].name)
    }

    /// The places of the services, each before all that it calls.
    pub fn callers_first(&self) -> Vec<usize> {
        let mut callers = vec![0_usize; self.services.len()];
        let inner = self.hops.iter().filter(|hop| hop.caller.is_some());
        inner.for_each(|hop| callers[hop.to] += 1);
        let mut order: Vec<usize> = (0..callers.len()).filter(|&it| callers[it] == 0).collect();
        let mut next = 0;
        while let Some(&service) = order.get(next) {
            for hop in &self.hops[self.services[service].hops.clone()] {
                callers[hop.to] -= 1;
                order.extend((callers[hop.to] == 0).then_some(hop.to));
            }
            next += 1;
        }
        order
    }

    /// For each service, about how many seconds an answer takes while nothing waits or fails.
    /// Hops in parallel count as the longest of them.
    pub fn usual_secs(&self) -> Vec<f64> {
        let mut usual = vec![0.0; self.services.len()];
        for index in self.callers_first().into_iter().rev() {
            let service = &self.services[index];
            let hops = self.hops[service.hops.clone()].iter();
            let below = hops.fold(0.0, |so_far: f64, hop| {
                let one = hop.share * usual[hop.to];
                match service.parallel {
                    true => so_far.max(one),
                    false => so_far + one * f64::from(hop.times),
                }
            });
            usual[index] = service.spec.service_time.mean_secs() + below;
        }
        usual
    }

    /// For each service, the requests a second that it can answer while nothing waits or fails,
    /// if its workers or its rate limit bound that.
    pub fn capacities(&self) -> Vec<Option<f64>> {
        let capacity = |(service, usual): (&Service, f64)| {
            let held = match service.waiting {
                Waiting::Hold => usual,
                Waiting::Release => service.spec.service_time.mean_secs(),
            };
            let by_workers = service.spec.workers.map(|it| f64::from(it) / held);
            let by_limit = service.spec.rate_limit.map(|limit| limit.per_second);
            let limits = by_workers.into_iter().chain(by_limit);
            limits.reduce(f64::min).filter(|it| it.is_finite())
        };
        let services = self.services.iter().zip(self.usual_secs());
        services.map(capacity).collect()
    }

    /// The mean calls on each hop if every first attempt succeeds, where each client makes as many
    /// as `of_client` says.
    pub fn calls_by_hop(&self, of_client: impl Fn(&Load) -> f64) -> Vec<f64> {
        let mut calls = vec![0.0; self.hops.len()];
        let mut requests = vec![0.0; self.services.len()];
        for (index, (hop, load)) in self.clients().enumerate() {
            calls[index] = of_client(load);
            requests[hop.to] += calls[index];
        }
        for service in self.callers_first() {
            for index in self.services[service].hops.clone() {
                let hop = &self.hops[index];
                calls[index] = requests[service] * hop.share * f64::from(hop.times);
                requests[hop.to] += calls[index];
            }
        }
        calls
    }

    /// The mean number of calls that the clients start.
    pub fn expected_calls(&self) -> f64 {
        let calls = |load: &Load| load.expected_calls(self.duration);
        self.loads.iter().map(calls).sum()
    }
}
