//! What a run was meant to be: how long, with which clients, and disturbed when.

use std::time::Duration;

use stormbreak_scenario::{Lane, Load, Spike, Topology};

use crate::outline::Outline;

/// What the measures need to know about a run, beside its events.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// How long calls keep starting.
    pub duration: Duration,
    /// Fault windows and load spikes, in any order. They may overlap.
    pub disturbances: Vec<Disturbance>,
    /// The names of the clients, in the order of their hops.
    pub clients: Vec<String>,
    /// Who calls whom. Left empty, it stands for those clients and one backend.
    pub outline: Outline,
}

/// A fault window or a load spike, from `from` up to but not including `to`.
#[derive(Clone, Debug, PartialEq)]
pub struct Disturbance {
    /// When it starts.
    pub from: Duration,
    /// When it ends.
    pub to: Duration,
    /// What it does.
    pub kind: DisturbanceKind,
    /// The name of the service that it strikes, where there are several.
    pub service: Option<String>,
}

/// What a disturbance does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisturbanceKind {
    /// This share of requests fails.
    Failures(f64),
    /// Service takes this many times as long.
    Slowdown(f64),
    /// Only this many workers are left.
    Workers(u32),
    /// Each answer takes this much longer.
    Delay(Duration),
    /// A client calls this many times as often.
    Spike(f64),
}

impl Frame {
    /// The frame of a run of `topology`.
    pub fn of(topology: &Topology) -> Self {
        Self::with(topology, Outline::of(topology))
    }

    /// The frame of a run of `lane`.
    pub fn of_lane(lane: &Lane) -> Self {
        Self::with(&lane.topology, Outline::of_lane(lane))
    }

    fn with(topology: &Topology, outline: Outline) -> Self {
        let mut disturbances = Vec::new();
        let mut add = |from, to, kind, service: Option<&String>| {
            let service = service.filter(|_| topology.is_graph()).cloned();
            disturbances.push(Disturbance {
                from,
                to,
                kind,
                service,
            });
        };
        for service in &topology.services {
            for fault in &service.faults {
                let kinds = [
                    fault.failure_rate.map(DisturbanceKind::Failures),
                    fault.slowdown.map(DisturbanceKind::Slowdown),
                    fault.workers.map(DisturbanceKind::Workers),
                    fault.delay.map(DisturbanceKind::Delay),
                ];
                for kind in kinds.into_iter().flatten() {
                    add(fault.from, fault.to, kind, Some(&service.name));
                }
            }
        }
        for &Spike { from, to, times } in topology.loads.iter().flat_map(Load::spikes) {
            add(from, to, DisturbanceKind::Spike(times), None);
        }
        Self {
            duration: topology.duration,
            disturbances,
            clients: topology
                .clients()
                .map(|(hop, _)| hop.from.clone())
                .collect(),
            outline,
        }
    }
}
