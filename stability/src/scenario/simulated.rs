//! The experiment in the simulator, with the library's own policy code and all its state.

use std::time::Duration;

use stormbreak_scenario::{Lane, bounds, nanos};
use stormbreak_sim::Simulation;

use super::dimensions::Dimensions;
use super::effort::Effort;
use super::experiment::{Engine, HOLD_S, Shock};
use super::health::Watch;
use super::scale;
use super::subject::Subject;

/// A run that has sent a service this many times what it could serve in all its length is a storm.
/// So is a graph that has sent this many times its usual requests, and [`GRAPH_BURST`] more.
const HOPELESS: f64 = 8.0;

/// Requests that a shock may cause in a graph that then heals.
const GRAPH_BURST: f64 = 500_000.0;

/// The same for loops, whose workers spin while they are turned away.
const LOOP_BURST: f64 = 5_000_000.0;

/// The time between checks for a storm. Retries at many layers multiply within a second.
const STORM_CHECK: Duration = Duration::from_millis(100);

/// Seconds between the top-ups of a queue that is held full.
const TOP_UP_S: f64 = 0.05;

#[derive(Debug)]
pub(super) struct Simulated<'a> {
    /// The copy that is run.
    subject: Subject,
    /// Those of the real thing.
    dimensions: &'a Dimensions,
    /// How many times smaller the copy is.
    pub(super) factor: f64,
    pub(super) effort: Effort,
    seed: u64,
}

impl<'a> Simulated<'a> {
    pub(super) fn new(subject: &Subject, dimensions: &'a Dimensions, seed: u64) -> Self {
        let factor = scale::factor(subject, dimensions);
        Self {
            subject: scale::shrink(subject, factor),
            dimensions,
            factor,
            effort: Effort::of(subject, dimensions, factor),
            seed,
        }
    }

    /// The slowest recovery of three runs, if all three heal.
    pub(super) fn slowest_recovery(&self, load: f64, shock: Shock) -> Option<f64> {
        (0..3).try_fold(0.0, |slowest, run| {
            Some(self.run(load, shock, run)?.max(slowest))
        })
    }

    fn run(&self, load: f64, shock: Shock, run: u64) -> Option<f64> {
        // Past capacity a lucky stretch can look healthy, but it cannot last.
        if load >= self.dimensions.ceiling {
            return None;
        }
        // The subject was checked before, so an error means that work has piled up past the limits.
        let lane = self.lane(load);
        let seed = self.seed.wrapping_add(run);
        let mut simulation = Simulation::new(&lane, seed, Watch::new(&lane.topology)).ok()?;
        let stall = nanos(secs(shock.warm_up))..nanos(secs(shock.stall_end()));
        simulation.change_faults(shock.service, |faults| faults.stall = stall);
        let advance = |simulation: &mut Simulation<Watch>, to: f64| {
            while simulation.now() < secs(to) {
                let next = secs(to).min(simulation.now() + STORM_CHECK);
                simulation.run_until(next).ok()?;
                if self.is_storm(simulation.sink(), load, shock, next.as_secs_f64()) {
                    return None;
                }
            }
            Some(())
        };

        for second in 0..shock.stall_end() as u32 {
            advance(&mut simulation, second.into())?;
        }
        // More than can be served in the whole run would change nothing.
        let queue = lane.topology.services[shock.service].spec.queue;
        let struck = self.dimensions.services[shock.service];
        let full = (queue.map_or(0.0, f64::from)).min(self.served_in_all(struck.drain(), shock));
        let mut fillers = 0..0;
        for top_up in 0..(shock.held_full / TOP_UP_S) as u32 {
            let held = f64::from(top_up + 1) * TOP_UP_S;
            advance(&mut simulation, shock.stall_end() + held)?;
            // Each filler makes its hops, so a quick service would pass on a flood, not a backlog.
            fillers.end = (full + struck.room_below / self.factor * held) as u64;
            simulation.fill_queue(shock.service, full as usize, &mut fillers);
        }
        advance(&mut simulation, shock.end())?;

        for second in 1..shock.horizon + HOLD_S {
            let services = 0..lane.topology.services.len();
            let depths: Vec<usize> = services.map(|it| simulation.queue_depth(it)).collect();
            simulation.sink_mut().start_second(&depths);
            advance(&mut simulation, shock.end() + f64::from(second))?;
            let watch = simulation.sink_mut();
            watch.end_second();
            if watch.is_healthy(shock.service, &self.subject.idle) {
                return Some(f64::from(second + 1 - HOLD_S));
            }
            // A graph's storm costs too much to watch to the horizon.
            if self.subject.is_graph() && watch.has_stuck() {
                break;
            }
        }
        None
    }

    /// What the copy of a service with this capacity could serve in the whole of a run.
    fn served_in_all(&self, capacity: f64, shock: Shock) -> f64 {
        (capacity / self.factor).max(100.0) * (shock.end() + f64::from(shock.horizon))
    }

    /// Whether a run has done so much work by `now` that it is given up.
    fn is_storm(&self, watch: &Watch, load: f64, shock: Shock, now: f64) -> bool {
        let Dimensions { capacity, .. } = *self.dimensions;
        let usual = self.effort.cost * (load / capacity).min(1.0) * now;
        let exceeds = |burst: f64| watch.work as f64 > burst + HOPELESS * usual;
        if self.subject.loops() {
            return exceeds(LOOP_BURST);
        }
        let mut services = watch.requests().zip(&self.dimensions.services);
        (self.subject.is_graph() && exceeds(GRAPH_BURST))
            || services.any(|(had, it)| had > HOPELESS * self.served_in_all(it.capacity, shock))
    }

    /// A simulation stops after its last call, so this one has no end and never quite no load.
    fn lane(&self, load: f64) -> Lane {
        const TRICKLE: f64 = 0.001;
        let mut lane = self.subject.lane.clone();
        lane.topology.duration = bounds::DURATION;
        lane.topology.loads = self.subject.clients_at((load / self.factor).max(TRICKLE));
        lane
    }
}

impl Engine for Simulated<'_> {
    const RESOLUTION: f64 = 0.02;

    fn recovery(&self, load: f64, shock: Shock) -> Option<f64> {
        self.run(load, shock, 0)
    }

    /// The best of three runs, since near a tipping point chance decides.
    fn heals(&self, load: f64, shock: Shock) -> bool {
        let heals = |run| self.run(load, shock, run).is_some();
        let first = heals(0);
        if !self.effort.is_thorough() || first == heals(1) {
            first
        } else {
            heals(2)
        }
    }
}

fn secs(secs: f64) -> Duration {
    Duration::from_secs_f64(secs)
}
