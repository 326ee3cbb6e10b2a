//! The steady load of a scenario, and the same clients at any other load.

use std::time::Duration;

use stormbreak_scenario::{Load, Loop, Topology};

use super::experiment::HOLD_S;

/// The clients' calls that go on all the time.
#[derive(Clone, Debug)]
pub(super) struct Demand {
    /// Calls a second. A loop counts at what its workers make while nothing waits.
    pub(super) load: f64,
    /// Each client's share of that.
    pub(super) shares: Vec<f64>,
}

impl Demand {
    pub(super) fn of(topology: &Topology) -> Self {
        let mean = |client: &Load| client.steady_rate(topology.duration);
        let mut rates: Vec<f64> = topology.loads.iter().map(mean).collect();
        if let Some(at) = busiest_instant(topology) {
            let then = |client: &Load| match client {
                Load::Curve { points, .. } => {
                    let latest = points.iter().rfind(|point| point.at <= at);
                    latest.map_or(0.0, |point| point.rate)
                }
                _ => mean(client),
            };
            let busiest: Vec<f64> = topology.loads.iter().map(then).collect();
            if busiest.iter().sum::<f64>() > rates.iter().sum() {
                rates = busiest;
            }
        }
        let load: f64 = rates.iter().sum();
        let share = |rate: &f64| match load > 0.0 {
            true => rate / load,
            false => 1.0 / rates.len() as f64,
        };
        let shares = rates.iter().map(share).collect();
        Self { load, shares }
    }

    /// The clients of `topology`, scaled together to make `load`. Loops gain or lose workers.
    pub(super) fn clients_at(&self, topology: &Topology, load: f64) -> Vec<Load> {
        let scaled = |(client, share): (&Load, &f64)| match *client {
            Load::Loop { pool, usual_call } => {
                // A load that was worked out from some workers must give those workers back.
                let workers = (f64::from(pool.workers) * load / self.load + 1e-6) as u32;
                let workers = workers.max(1);
                let pool = Loop { workers, ..pool };
                Load::Loop { pool, usual_call }
            }
            _ => Load::steady(share * load),
        };
        (topology.loads.iter().zip(&self.shares).map(scaled)).collect()
    }
}

/// The workers of a client, which are none unless it loops.
pub(super) fn looping_workers(client: &Load) -> u32 {
    match client {
        Load::Loop { pool, .. } => pool.workers,
        _ => 0,
    }
}

/// For each service, the requests that it gets if each client makes as many `calls` and every first
/// attempt succeeds.
pub(super) fn requests_from(topology: &Topology, calls: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut topology = topology.clone();
    topology.loads = calls.map(Load::steady).collect();
    let mut requests = vec![0.0; topology.services.len()];
    let on_hops = topology.calls_by_hop(Load::peak_rate);
    for (hop, calls) in topology.hops.iter().zip(on_hops) {
        requests[hop.to] += calls;
    }
    requests
}

/// When the curves add up to the highest rate that lasts for [`HOLD_S`], or to the end of the run.
///
/// Their mean would call a system stable that stays down all afternoon. A shorter peak is a shock.
fn busiest_instant(topology: &Topology) -> Option<Duration> {
    let mut changes = Vec::new();
    for client in &topology.loads {
        let Load::Curve { points, .. } = client else {
            continue;
        };
        let mut before = 0.0;
        for point in points.iter().filter(|point| point.at < topology.duration) {
            changes.push((point.at, point.rate - before));
            before = point.rate;
        }
    }
    changes.sort_by_key(|&(at, _)| at);
    let mut total = 0.0;
    let totals: Vec<(Duration, f64)> = (changes.chunk_by(|a, b| a.0 == b.0))
        .map(|together| {
            total += together.iter().map(|(_, change)| change).sum::<f64>();
            (together[0].0, total)
        })
        .collect();
    let by_rate = |a: &&(Duration, f64), b: &&(Duration, f64)| a.1.total_cmp(&b.1);
    let lowest_from = |first: usize| {
        let end = totals[first].0 + Duration::from_secs(HOLD_S.into());
        let window = totals[first..].iter().take_while(|(at, _)| *at < end);
        window.min_by(by_rate)
    };
    let lasting = (0..totals.len()).filter_map(lowest_from);
    lasting.max_by(by_rate).map(|&(at, _)| at)
}
