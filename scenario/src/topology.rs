//! Who calls whom. The engines and the measures read this, and never the keys of a scenario file.

use std::time::Duration;

use crate::load::Load;
use crate::model::{BackendSpec, Client, Fault, Scenario};

/// The services of a run, the hops to them, and the load that starts calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    /// How long calls keep starting.
    pub duration: Duration,
    /// What is called.
    pub services: Vec<Service>,
    /// The clients' own hops come first. An event names its hop by its place here.
    pub hops: Vec<Hop>,
    /// What starts calls on each client's hop, in the same order.
    pub loads: Vec<Load>,
}

/// Workers behind a queue, and what goes wrong with them.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    /// Its capacity and queue rules.
    pub spec: BackendSpec,
    /// The windows in which it fails or slows down.
    pub faults: Vec<Fault>,
}

/// A caller calling a service. Each time is a call in the library's sense, with its own attempts.
#[derive(Clone, Debug, PartialEq)]
pub struct Hop {
    /// The caller's name.
    pub from: String,
    /// The service's place in [`Topology::services`].
    pub to: usize,
    /// The caller's processes. Each call is made by one of them.
    pub instances: u32,
    /// Whether its processes use the one policy state of all such hops, as behind a sidecar.
    pub shares_policy: bool,
    /// The mode that it is pinned to, whichever is being compared.
    pub mode: Option<String>,
}

impl Scenario {
    /// Lowers the file's keys to services and hops.
    pub fn topology(&self) -> Topology {
        let hop = |client: &Client| Hop {
            from: client.name.clone(),
            to: 0,
            instances: client.instances,
            shares_policy: self.shared_policy && client.mode.is_none(),
            mode: client.mode.clone(),
        };
        let load = |client: &Client| match client.bursts {
            Some(bursts) => Load::Bursts(bursts),
            None => Load::Poisson {
                rate: client.rate.unwrap_or(0.0),
                spikes: client.spikes.clone(),
            },
        };
        Topology {
            duration: self.duration,
            services: vec![Service {
                spec: self.backend.clone(),
                faults: self.faults.clone(),
            }],
            hops: self.clients.iter().map(hop).collect(),
            loads: self.clients.iter().map(load).collect(),
        }
    }
}

impl Topology {
    /// Each client's hop, with its load.
    pub fn clients(&self) -> impl Iterator<Item = (&Hop, &Load)> {
        self.hops.iter().zip(&self.loads)
    }

    /// The service that the first client calls. Whatever relies on a scenario having only one
    /// service asks for it here.
    pub fn backend(&self) -> &Service {
        &self.services[self.hops[0].to]
    }

    /// Likewise, to change.
    pub fn backend_mut(&mut self) -> &mut Service {
        &mut self.services[self.hops[0].to]
    }

    /// The mean number of calls that the clients start.
    pub fn expected_calls(&self) -> f64 {
        let calls = |load: &Load| load.expected_calls(self.duration);
        self.loads.iter().map(calls).sum()
    }

    /// The clients' calls a second that go on all the time.
    pub fn steady_rate(&self) -> f64 {
        let rate = |load: &Load| load.steady_rate(self.duration);
        self.loads.iter().map(rate).sum()
    }
}
