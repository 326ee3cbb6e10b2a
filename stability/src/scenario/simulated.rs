//! The experiment in the simulator, with the library's own policy code and all its state.

use std::time::Duration;

use rayon::prelude::*;
use stormbreak_scenario::{Fault, Lane, Load, bounds, nanos};
use stormbreak_sim::Simulation;

use super::dimensions::Dimensions;
use super::effort::Effort;
use super::experiment::{Engine, HOLD_S, Kind, Shock};
use super::health::Watch;
use super::reach::Reach;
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

/// Runs that must all heal before a system is called stable.
const SURE_RUNS: u64 = 6;

#[derive(Debug)]
pub(super) struct Simulated<'a> {
    /// The copy that is run.
    subject: Subject,
    /// Those of the real thing.
    dimensions: &'a Dimensions,
    pub(super) reach: Reach<'a>,
    /// How many times smaller the copy is.
    pub(super) factor: f64,
    pub(super) effort: Effort,
    seed: u64,
}

impl<'a> Simulated<'a> {
    pub(super) fn new(subject: &Subject, dimensions: &'a Dimensions, seed: u64) -> Self {
        let factor = scale::factor(subject, dimensions);
        let effort = Effort::of(subject, dimensions, factor);
        Self {
            subject: scale::shrink(subject, factor),
            dimensions,
            reach: Reach::of(dimensions, effort.cost),
            factor,
            effort,
            seed,
        }
    }

    /// The slowest recovery of three runs, if all three heal.
    pub(super) fn slowest_recovery(&self, load: f64, shock: Shock) -> Option<f64> {
        (0..3).try_fold(0.0, |slowest, run| {
            Some(self.run(load, shock, run)?.max(slowest))
        })
    }

    /// Whether some shock to `service` sticks, as a rule.
    pub(super) fn sticks(&self, load: f64, service: usize) -> bool {
        (self.reach.trials(service)).any(|shock| !self.heals(load, shock))
    }

    /// Shocks untried services once each at `load`, and says whether one stuck. That one becomes
    /// a suspect.
    pub(super) fn finds_another_suspect(&mut self, load: f64) -> bool {
        let count = (self.effort).affordable_others(load / self.dimensions.capacity);
        let sticks = |&service: &usize| self.sticks(load, service);
        let stuck = self.effort.untried[..count]
            .par_iter()
            .position_first(sticks);
        let effort = &mut self.effort;
        (effort.suspects).extend(stuck.map(|place| effort.untried.remove(place)));
        effort.tried_once = effort.untried.drain(..stuck.unwrap_or(count)).len();
        stuck.is_some()
    }

    /// The service that stays down at the first loads past `safe_rate`.
    pub(super) fn limiting_service(&self, safe_rate: f64) -> usize {
        const DOUBLINGS: i32 = 16;
        let dimensions = self.dimensions;
        let first_step = Self::RESOLUTION * safe_rate.max(dimensions.ceiling / 200.0);
        let stays_down = |load: f64| {
            let shocks = (self.effort.suspects.iter()).flat_map(|&it| self.reach.trials(it));
            shocks.chain([self.reach.calm()]).find_map(|shock| {
                let mut simulation = self.start(load, 0)?;
                let recovery = self.follow(&mut simulation, load, shock);
                (recovery.is_none()).then(|| self.most_overloaded(simulation.sink()))?
            })
        };
        (0..DOUBLINGS)
            .map(|doublings| safe_rate + first_step * 2_f64.powi(doublings))
            .take_while(|&load| load < dimensions.ceiling)
            .find_map(stays_down)
            .unwrap_or(dimensions.bottleneck)
    }

    /// Of the services that are backed up, or else of all, the one that was asked most for its size.
    fn most_overloaded(&self, watch: &Watch) -> Option<usize> {
        let services = watch.requests().zip(&self.dimensions.services).enumerate();
        let strains = services.map(|(index, (had, it))| (index, had / it.capacity));
        let most = strains.filter(|it| it.1 > 0.0).max_by(|a, b| {
            (watch.is_backed_up(a.0).cmp(&watch.is_backed_up(b.0))).then(a.1.total_cmp(&b.1))
        });
        most.map(|(index, _)| index)
    }

    fn run(&self, load: f64, shock: Shock, run: u64) -> Option<f64> {
        self.follow(&mut self.start(load, run)?, load, shock)
    }

    fn start(&self, load: f64, run: u64) -> Option<Simulation<Watch>> {
        // Past capacity a lucky stretch can look healthy, but it cannot last.
        if load >= self.dimensions.ceiling {
            return None;
        }
        // The subject was checked before, so an error means that work has piled up past the limits.
        let lane = self.lane(load);
        let seed = self.seed.wrapping_add(run);
        Simulation::new(&lane, seed, Watch::new(&lane.topology)).ok()
    }

    /// Applies `shock` and times the recovery.
    fn follow(&self, simulation: &mut Simulation<Watch>, load: f64, shock: Shock) -> Option<f64> {
        let (lane, stretch) = (&self.subject.lane, self.reach.stretch);
        let (from, to) = (secs(shock.warm_up), secs(shock.fault_end()));
        simulation.change_faults(shock.service, |faults| match shock.kind {
            Kind::Stall => faults.stall = nanos(from)..nanos(to),
            Kind::Outage => faults.windows = vec![Fault::failing(from, to, 1.0)],
        });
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

        for second in 0..shock.fault_end() as u32 {
            advance(simulation, second.into())?;
        }
        // More than can be served in the whole run would change nothing.
        let queue = lane.topology.services[shock.service].spec.queue;
        let struck = self.dimensions.services[shock.service];
        let full = (queue.map_or(0.0, f64::from)).min(self.served_in_all(struck.drain(), shock));
        let mut fillers = 0..0;
        for top_up in 0..(shock.held_full / TOP_UP_S) as u32 {
            let held = f64::from(top_up + 1) * TOP_UP_S;
            advance(simulation, shock.fault_end() + held)?;
            // Each filler makes its hops, so a quick service would pass on a flood, not a backlog.
            fillers.end = (full + struck.room_below / self.factor * held) as u64;
            simulation.fill_queue(shock.service, full as usize, &mut fillers);
        }
        advance(simulation, shock.end())?;

        for second in 1..shock.horizon / stretch + HOLD_S {
            let services = 0..lane.topology.services.len();
            let depths: Vec<usize> = services.map(|it| simulation.queue_depth(it)).collect();
            simulation.sink_mut().start_second(&depths);
            advance(simulation, shock.end() + f64::from(second * stretch))?;
            let watch = simulation.sink_mut();
            watch.end_second();
            let since = (second + 1).saturating_sub(HOLD_S) * stretch;
            if since >= shock.settle && watch.is_healthy(shock.service, &self.subject) {
                return Some(since.into());
            }
            // Such a storm costs too much to watch to the horizon.
            if (self.subject.is_graph() || stretch > 1) && watch.has_stuck() {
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
        for (client, hop) in lane.topology.loads.iter_mut().zip(&lane.topology.hops) {
            if !self.dimensions.services[hop.to].is_involved {
                *client = Load::steady(0.0);
            }
        }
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

    fn always_heals(&self, load: f64, shock: Shock) -> bool {
        let runs = if self.effort.is_thorough() {
            SURE_RUNS
        } else {
            1
        };
        (0..runs).all(|run| self.run(load, shock, run).is_some())
    }
}

fn secs(secs: f64) -> Duration {
    Duration::from_secs_f64(secs)
}
