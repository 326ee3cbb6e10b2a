//! Who calls whom in a lane: as much of its topology as figures and pictures need, in a form that
//! logs can hold.

use std::time::Duration;

use stormbreak::unstable::resolve;
use stormbreak_scenario::{BACKEND, Hop, Lane, Service, Topology, hop_name};

/// A lane's services and hops. Every place in it is in range, but one read from a log may have cycles.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    /// In the scenario's order.
    pub services: Vec<ServiceOutline>,
    /// In the order by which events name them, which has the clients' own first.
    pub hops: Vec<HopOutline>,
}

/// One service.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServiceOutline {
    /// Its name.
    pub name: String,
    /// Requests that it serves at once, if there is a limit.
    pub workers: Option<u32>,
    /// Requests a second that it can answer while all is well, if there is a limit.
    pub capacity: Option<f64>,
    /// Whether a shield guards it.
    pub shield: bool,
}

/// One hop. Two may have the same ends.
#[derive(Clone, Debug, PartialEq)]
pub struct HopOutline {
    /// The caller's name.
    pub from: String,
    /// The caller's place among the services, unless it is a client.
    pub caller: Option<usize>,
    /// The called service's place.
    pub to: usize,
    /// How many calls one request makes on it.
    pub times: u32,
    /// The share of the clients' calls that need it.
    pub share: f64,
    /// How long its caller waits for one answer.
    pub attempt_timeout: Option<Duration>,
    /// How long a whole call may take.
    pub deadline: Option<Duration>,
    /// How long one can take: its deadline, or all its attempts and waits if they end sooner.
    pub longest_call: Option<Duration>,
    /// Whether its requests tell a shield how long they have.
    pub cooperates: bool,
    /// Its policy settings in full, where they are not the lane's.
    pub policy: Option<serde_json::Value>,
}

impl HopOutline {
    /// A client's hop, of which no more is known.
    pub fn of_client(name: &str, to: usize) -> Self {
        Self {
            from: name.to_owned(),
            caller: None,
            to,
            times: 1,
            share: 1.0,
            attempt_timeout: None,
            deadline: None,
            longest_call: None,
            cooperates: false,
            policy: None,
        }
    }
}

impl Outline {
    /// The outline of a scenario, with each hop's own limits.
    pub fn of(topology: &Topology) -> Self {
        let service = |(service, capacity): (&Service, _)| ServiceOutline {
            name: service.name.clone(),
            workers: service.spec.workers,
            capacity,
            shield: service.spec.shield.is_on(),
        };
        let hop = |hop: &Hop| HopOutline {
            caller: hop.caller,
            times: hop.times,
            share: hop.share,
            attempt_timeout: hop.limits.attempt_timeout,
            deadline: hop.limits.deadline,
            longest_call: hop.limits.deadline,
            ..HopOutline::of_client(&hop.from, hop.to)
        };
        let services = topology.services.iter().zip(topology.capacities());
        Self {
            services: services.map(service).collect(),
            hops: topology.hops.iter().map(hop).collect(),
        }
    }

    /// The outline of a lane, with the settings that each hop runs.
    pub fn of_lane(lane: &Lane) -> Self {
        let mut outline = Self::of(&lane.topology);
        for (hop, runs) in outline.hops.iter_mut().zip(&lane.hops) {
            if let Ok(settings) = resolve(&runs.settings) {
                (hop.attempt_timeout, hop.deadline) = (settings.attempt_timeout, settings.deadline);
                hop.longest_call = settings.longest_call();
            }
            hop.cooperates = runs.cooperates;
            if runs.settings != lane.settings {
                hop.policy = serde_json::to_value(&runs.settings).ok();
            }
        }
        outline
    }

    /// Clients that call one backend, which is what a log describes unless it says otherwise.
    pub fn of_clients(clients: &[String]) -> Self {
        let name = BACKEND.to_owned();
        Self {
            services: vec![ServiceOutline {
                name,
                ..ServiceOutline::default()
            }],
            hops: (clients.iter().map(|name| HopOutline::of_client(name, 0))).collect(),
        }
    }

    /// Whether it has more than one service.
    pub fn is_graph(&self) -> bool {
        self.services.len() > 1
    }

    /// The name of the hop at `index`.
    pub fn hop_name(&self, index: usize) -> String {
        let hop = &self.hops[index];
        hop_name(&hop.from, &self.services[hop.to].name)
    }
}
