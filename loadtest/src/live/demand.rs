//! An estimate of what a lane will ask of the machine. It decides which lanes run side by side,
//! and has no say in what they do.

use std::ops::Range;
use std::time::Duration;

use stormbreak::BackoffKind;
use stormbreak::unstable::resolve;
use stormbreak_scenario::{Lane, Load, bounds};
use stormbreak_service::descriptors;

/// The time that both ends need for one request of a burst, with a margin.
const REQUEST_COST: Duration = Duration::from_micros(150);
/// Likewise for a request on a new connection.
const CONNECTION_COST: Duration = Duration::from_micros(300);
/// Smaller bursts are over too soon to get in each other's way.
const LARGE_BURST: u32 = 100;
/// Bursts and retries beyond this many get no time set aside.
const PLANNED: u32 = 8;
const SPARE_CONNECTIONS: f64 = 32.0;

#[derive(Debug)]
pub(super) struct Demand {
    pub(super) attempts_per_second: f64,
    pub(super) connections: f64,
    /// Connections that bursts will need at once, and that are opened beforehand.
    pub(super) warm_connections: u32,
    /// When many requests will be sent at once, counted from the start of that warming up.
    pub(super) waves: Vec<Range<Duration>>,
}

impl Demand {
    /// The time from a lane's start to the start of its load.
    pub(super) fn warm_up(&self) -> Duration {
        CONNECTION_COST * self.warm_connections
    }

    pub(super) fn of(lane: &Lane) -> anyhow::Result<Self> {
        let topology = &lane.topology;
        let slowest = (topology
            .backend()
            .faults
            .iter()
            .filter_map(|fault| fault.slowdown))
        .fold(1.0, f64::max);
        let service = lane.backend().service_time.mean_secs() * slowest;
        let bursts = topology.loads.iter().filter_map(Load::bursts);
        let at_once = bursts.fold(0, |sum: u32, bursts| sum.saturating_add(bursts.size));
        let mut demand = Self {
            warm_connections: at_once.min(descriptors::connections(2) as u32),
            attempts_per_second: 0.0,
            connections: SPARE_CONNECTIONS + f64::from(at_once),
            waves: Vec::new(),
        };
        let warm_up = demand.warm_up();
        demand
            .waves
            .extend((at_once >= LARGE_BURST).then_some(Duration::ZERO..warm_up));
        let mut steady_connections = 0.0;
        for (hop, load) in topology.loads.iter().enumerate() {
            let policy = resolve(lane.policy_of(hop).0)?;
            let rate = load.peak_rate() * f64::from(policy.attempt_limit());
            let timeout = policy.attempt_timeout.or(policy.deadline);
            let timeout = timeout.map_or(f64::MAX, |timeout| timeout.as_secs_f64());
            let held = lane
                .backend()
                .workers
                .map_or(timeout.min(service), |_| timeout);
            demand.attempts_per_second += rate;
            steady_connections += rate * held;

            let Some(bursts) = load.bursts() else {
                continue;
            };
            if bursts.size < LARGE_BURST {
                continue;
            }
            // Jitter spreads the later waves out. Without it, each comes as one.
            let waves = match policy.backoff {
                BackoffKind::Immediate | BackoffKind::Exponential => policy.attempt_limit(),
                _ => 1,
            };
            let length = REQUEST_COST * bursts.size;
            for burst in 0..bursts.count.min(PLANNED) {
                let mut start = warm_up + bursts.every.unwrap_or_default() * burst;
                let mut wait = match policy.backoff {
                    BackoffKind::Exponential => policy.base.as_secs_f64(),
                    _ => 0.0,
                };
                for wave in 1..=waves.min(PLANNED) {
                    // A wait starts when an attempt ends, so each wave can run later than the last.
                    demand.waves.push(start..start + length * wave);
                    let longest = policy.cap.min(bounds::DURATION);
                    start += Duration::from_secs_f64(wait.min(longest.as_secs_f64()));
                    wait *= policy.factor;
                }
            }
        }
        let room = lane.backend().workers.zip(lane.backend().queue);
        let room = room.map_or(f64::MAX, |(workers, queue)| {
            f64::from(workers) + f64::from(queue)
        });
        demand.connections += steady_connections.min(room);
        Ok(demand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(scenario: &str, mode: &str) -> Demand {
        let scenario = stormbreak_scenario::load(scenario, &[]).unwrap();
        Demand::of(&scenario.lane(mode).unwrap()).unwrap()
    }

    #[test]
    fn a_herd_without_jitter_needs_time_to_warm_up_and_for_each_wave() {
        let starts = |mode| {
            demand("herd", mode)
                .waves
                .into_iter()
                .map(|wave| wave.start.as_secs())
        };
        assert_eq!(
            starts("exponential").collect::<Vec<_>>(),
            [0, 0, 1, 3, 7, 15]
        );
        assert_eq!(starts("full-jitter").collect::<Vec<_>>(), [0, 0]);
    }

    #[test]
    fn spikes_retries_and_pinned_clients_count() {
        assert_eq!(demand("spike", "none").attempts_per_second, 500.0);
        assert_eq!(demand("spike", "immediate").attempts_per_second, 1500.0);
        assert_eq!(
            demand("neighbour", "none").attempts_per_second,
            160.0 + 3.0 * 40.0
        );
    }
}
