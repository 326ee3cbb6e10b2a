//! The experiment in the simulator, with the library's own policy code and all its state.

use std::collections::VecDeque;
use std::time::Duration;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::{Lane, Load, bounds, nanos};
use stormbreak_sim::Simulation;

use super::experiment::{Engine, HOLD_S, Shock};
use super::scale;
use super::subject::{Dimensions, Subject};

/// Healthy calls succeed at least this share as often as one attempt on an idle backend.
const HEALTHY: f64 = 0.9;

/// A run that has sent this many times what the backend could serve in all its length is a storm.
const HOPELESS: f64 = 8.0;

/// Seconds between the top-ups of a queue that is held full.
const TOP_UP_S: f64 = 0.05;

#[derive(Debug)]
pub(super) struct Simulated {
    subject: Subject,
    dimensions: Dimensions,
    factor: f64,
    seed: u64,
}

impl Simulated {
    pub(super) fn new(subject: &Subject, dimensions: Dimensions, seed: u64) -> Self {
        let factor = scale::factor(subject, &dimensions);
        Self {
            subject: scale::shrink(subject, factor),
            dimensions,
            factor,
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
        if load >= self.dimensions.capacity {
            return None;
        }
        // The subject was checked before, so an error means that work has piled up past the limits.
        let lane = self.lane(load);
        let capacity = self.dimensions.capacity / self.factor;
        let in_all = capacity.max(100.0) * (shock.end() + f64::from(shock.horizon));
        let seed = self.seed.wrapping_add(run);
        let mut simulation = Simulation::new(&lane, seed, Tally::default()).ok()?;
        let stall = nanos(secs(shock.warm_up))..nanos(secs(shock.stall_end()));
        simulation.change_faults(0, |faults| faults.stall = stall);
        let advance = |simulation: &mut Simulation<Tally>, to: f64| {
            simulation.run_until(secs(to)).ok()?;
            (simulation.sink().attempts as f64 <= HOPELESS * in_all).then_some(())
        };

        for second in 0..shock.stall_end() as u32 {
            advance(&mut simulation, second.into())?;
        }
        // More than can be served in the whole run would change nothing.
        let full = self
            .subject
            .lane
            .backend()
            .queue
            .map_or(0.0, f64::from)
            .min(in_all);
        for top_up in 0..(shock.held_full / TOP_UP_S) as u32 {
            advance(
                &mut simulation,
                shock.stall_end() + f64::from(top_up + 1) * TOP_UP_S,
            )?;
            simulation.fill_queue(0, full as usize);
        }
        advance(&mut simulation, shock.end())?;

        let mut recent = VecDeque::new();
        for second in 1..shock.horizon + HOLD_S {
            simulation.sink_mut().second = Second {
                queue_emptied: simulation.queue_depth(0) == 0,
                ..Second::default()
            };
            advance(&mut simulation, shock.end() + f64::from(second))?;
            recent.push_back(simulation.sink().second);
            if recent.len() == HOLD_S as usize {
                if self.is_healthy(&recent) {
                    return Some(f64::from(second + 1 - HOLD_S));
                }
                recent.pop_front();
            }
        }
        None
    }

    /// An empty queue is not enough: a short queue or a gate can empty it by failing every call.
    fn is_healthy(&self, seconds: &VecDeque<Second>) -> bool {
        let sum = |count: fn(&Second) -> u32| f64::from(seconds.iter().map(count).sum::<u32>());
        let expected = self.dimensions.idle_success * sum(|second| second.ended);
        seconds[0].queue_emptied && sum(|second| second.succeeded) >= HEALTHY * expected
    }

    /// A simulation stops after its last call, so this one has no end and never quite no load.
    fn lane(&self, load: f64) -> Lane {
        const TRICKLE: f64 = 0.001;
        let mut lane = self.subject.lane.clone();
        let steady = |share| Load::steady(share * (load / self.factor).max(TRICKLE));
        lane.topology.duration = bounds::DURATION;
        lane.topology.loads = self.subject.shares.iter().map(steady).collect();
        lane
    }
}

impl Engine for Simulated {
    const RESOLUTION: f64 = 0.02;

    fn recovery(&self, load: f64, shock: Shock) -> Option<f64> {
        self.run(load, shock, 0)
    }

    /// The best of three runs, since near a tipping point chance decides.
    fn heals(&self, load: f64, shock: Shock) -> bool {
        let heals = |run| self.run(load, shock, run).is_some();
        let first = heals(0);
        if first == heals(1) { first } else { heals(2) }
    }
}

fn secs(secs: f64) -> Duration {
    Duration::from_secs_f64(secs)
}

#[derive(Debug, Default)]
struct Tally {
    attempts: u64,
    second: Second,
}

#[derive(Clone, Copy, Debug, Default)]
struct Second {
    queue_emptied: bool,
    ended: u32,
    succeeded: u32,
}

impl Sink for Tally {
    #[inline]
    fn record(&mut self, event: Event) {
        match event {
            Event::Arrived { queue_depth, .. } => {
                self.attempts += 1;
                self.second.queue_emptied |= queue_depth == 0;
            }
            Event::CallEnded { succeeded, .. } => {
                self.second.ended += 1;
                self.second.succeeded += u32::from(succeeded);
            }
            _ => {}
        }
    }
}
