//! An estimate of what a lane will ask of the machine. It decides which lanes run side by side,
//! and when one has gone on too long.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use stormbreak::BackoffKind;
use stormbreak::unstable::resolve;
use stormbreak_scenario::{Lane, Load, bounds};

use super::rehearsal::Rehearsal;
use crate::sockets::Shares;

/// The time that both ends need for one request of a burst, with a margin.
const REQUEST_COST: Duration = Duration::from_micros(150);
/// Likewise for a request on a new connection.
const CONNECTION_COST: Duration = Duration::from_micros(300);
/// Smaller bursts are over too soon to get in each other's way.
const LARGE_BURST: u32 = 100;
/// Bursts and retries beyond this many get no time set aside.
const PLANNED: u32 = 8;
const SPARE_CONNECTIONS: f64 = 32.0;
/// For each service: a listener, and a connection that is idle.
const CONNECTIONS_PER_SERVICE: f64 = 2.0;
/// A live run is stopped once it has taken this many times as long as a simulated one, and then
/// [`OVERTIME`] more.
const PATIENCE: u32 = 4;
const OVERTIME: Duration = Duration::from_secs(120);

/// What one lane needs.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    pub(super) attempts_per_second: f64,
    pub(super) connections: f64,
    /// Connections that bursts will need at once, and that are opened beforehand, by service.
    pub(super) warm_connections: BTreeMap<usize, u32>,
    /// When many requests will be sent at once, counted from the start of that warming up.
    pub(super) waves: Vec<Range<Duration>>,
    /// The simulated run, where the estimate comes from one.
    pub(super) rehearsal: Option<Rehearsal>,
}

impl Demand {
    /// The time from a lane's start to the start of its load.
    pub(super) fn warm_up(&self) -> Duration {
        CONNECTION_COST * self.warm_connections.values().sum()
    }

    /// When to stop a run whose retries feed each other for longer than they did in simulation.
    pub(super) fn time_limit(&self) -> Option<Duration> {
        let whole_seconds = Duration::from_secs(self.rehearsal.as_ref()?.length.as_secs());
        Some(whole_seconds * PATIENCE + OVERTIME)
    }

    /// Fails if the lane could not be run live.
    pub(super) fn of(lane: &Lane, seed: u64) -> anyhow::Result<Self> {
        let mut demand = Self::default();
        demand.plan_bursts(lane)?;
        let topology = &lane.topology;
        let loops = (topology.loads.iter()).any(|load| matches!(load, Load::Loop { .. }));
        if topology.is_graph() || loops {
            let rehearsal = Rehearsal::of(lane, seed)?;
            demand.attempts_per_second = rehearsal.peak.per_second() as f64;
            demand.connections = rehearsal.attempts_in_flight as f64
                + CONNECTIONS_PER_SERVICE * topology.services.len() as f64;
            demand.rehearsal = Some(rehearsal);
        } else {
            demand.allow_for_every_retry(lane)?;
        }
        demand.connections += SPARE_CONNECTIONS;
        Ok(demand)
    }

    /// The worst that open-loop clients can do to one backend.
    fn allow_for_every_retry(&mut self, lane: &Lane) -> anyhow::Result<()> {
        let (backend, faults) = (lane.backend(), &lane.topology.backend().faults);
        let slowest = (faults.iter().filter_map(|it| it.slowdown)).fold(1.0, f64::max);
        let service = backend.service_time.mean_secs() * slowest;
        let delay = faults.iter().filter_map(|it| it.delay).max();
        let delay = delay.unwrap_or_default().as_secs_f64();
        let queues = backend.workers.is_some() || faults.iter().any(|it| it.workers.is_some());
        let mut in_backend = 0.0;
        for (hop, load) in lane.topology.loads.iter().enumerate() {
            let policy = resolve(lane.policy_of(hop).0)?;
            let rate = load.peak_rate() * f64::from(policy.attempt_limit());
            let timeout = policy.attempt_timeout.or(policy.deadline);
            let timeout = timeout.map_or(f64::MAX, |timeout| timeout.as_secs_f64());
            self.attempts_per_second += rate;
            self.connections += rate * timeout.min(delay);
            self.connections += load.bursts().map_or(0.0, |bursts| bursts.size.into());
            in_backend += rate
                * if queues {
                    timeout
                } else {
                    timeout.min(service)
                };
        }
        let room = backend.workers.zip(backend.queue);
        let room = room.map_or(f64::MAX, |(workers, queue)| {
            f64::from(workers) + f64::from(queue)
        });
        self.connections += in_backend.min(room);
        Ok(())
    }

    fn plan_bursts(&mut self, lane: &Lane) -> anyhow::Result<()> {
        let topology = &lane.topology;
        let (mut free, mut at_once) = (Shares::of([topology]).clients as u32, 0_u32);
        for (hop, load) in topology.clients() {
            let Some(bursts) = load.bursts() else {
                continue;
            };
            let count = bursts.size.min(free);
            *self.warm_connections.entry(hop.to).or_default() += count;
            (free, at_once) = (free - count, at_once.saturating_add(bursts.size));
        }
        let warm_up = self.warm_up();
        (self.waves).extend((at_once >= LARGE_BURST).then_some(Duration::ZERO..warm_up));
        for (hop, load) in topology.loads.iter().enumerate() {
            let policy = resolve(lane.policy_of(hop).0)?;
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
                    self.waves.push(start..start + length * wave);
                    let longest = policy.cap.min(bounds::DURATION);
                    start += Duration::from_secs_f64(wait.min(longest.as_secs_f64()));
                    wait *= policy.factor;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(scenario: &str, mode: &str) -> Demand {
        let scenario = stormbreak_scenario::load(scenario, &[]).unwrap();
        Demand::of(&scenario.lane(mode).unwrap(), 1).unwrap()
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
    fn a_graph_is_sized_by_what_all_its_hops_send_under_each_mode() {
        let rate = |mode| demand("cascade", mode).attempts_per_second;
        assert!((180.0..300.0).contains(&rate("none")), "{}", rate("none"));
        assert!(rate("full-jitter") > 1400.0);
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
