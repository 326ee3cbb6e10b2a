//! What a run was meant to be: how long, with which clients, and disturbed when.

use std::time::Duration;

use stormbreak_scenario::{Load, Spike, Topology};

/// What the measures need to know about a run, beside its events.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// How long calls keep starting.
    pub duration: Duration,
    /// Fault windows and load spikes, in any order. They may overlap.
    pub disturbances: Vec<Disturbance>,
    /// The names of the clients, in the order of their hops.
    pub clients: Vec<String>,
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
}

/// What a disturbance does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisturbanceKind {
    /// This share of requests fails.
    Failures(f64),
    /// Service takes this many times as long.
    Slowdown(f64),
    /// A client calls this many times as often.
    Spike(f64),
}

impl Frame {
    /// The frame of a run of `topology`.
    pub fn of(topology: &Topology) -> Self {
        let mut disturbances = Vec::new();
        for fault in topology.services.iter().flat_map(|service| &service.faults) {
            let (from, to) = (fault.from, fault.to);
            let failures = fault.failure_rate.map(DisturbanceKind::Failures);
            let kinds = [failures, fault.slowdown.map(DisturbanceKind::Slowdown)];
            let each = |kind| Disturbance { from, to, kind };
            disturbances.extend(kinds.into_iter().flatten().map(each));
        }
        for &Spike { from, to, times } in topology.loads.iter().flat_map(Load::spikes) {
            let kind = DisturbanceKind::Spike(times);
            disturbances.push(Disturbance { from, to, kind });
        }
        Self {
            duration: topology.duration,
            disturbances,
            clients: topology
                .clients()
                .map(|(hop, _)| hop.from.clone())
                .collect(),
        }
    }
}
