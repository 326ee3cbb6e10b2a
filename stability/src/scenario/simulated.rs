//! The experiment in the simulator, with the library's own policy code and all its state.

use std::collections::VecDeque;
use std::time::Duration;

use stormbreak::Mode;
use stormbreak_scenario::event::{Event, Sink};
use stormbreak_scenario::{Client, Scenario, Spike, nanos};
use stormbreak_sim::Simulation;

use super::experiment::{Engine, HOLD_S, Shock};
use super::scale;
use super::subject::{Dimensions, Subject};

/// Healthy calls succeed at least this share as often as one attempt on an idle backend.
const HEALTHY: f64 = 0.9;

/// A run that has sent this many times what the backend could serve in all its length is a storm.
const HOPELESS: f64 = 8.0;

/// The traffic that fills the queue arrives in this many seconds.
const FILL_S: f64 = 0.05;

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
        let capacity = self.dimensions.capacity / self.factor;
        // Near capacity a lucky stretch can look healthy, but it cannot last.
        if load >= self.dimensions.capacity {
            return None;
        }
        let scenario = self.scenario(load / self.factor, shock, capacity);
        let tally = Tally {
            callers: self.subject.scenario.clients.len() as u32,
            ..Tally::default()
        };
        let seed = self.seed.wrapping_add(run);
        // The subject was checked before, so an error means that work has piled up past the limits.
        let mut simulation = Simulation::new(&scenario, &self.subject.lane, seed, tally).ok()?;
        let (start, end) = (secs(shock.warm_up), secs(shock.end()));
        simulation.faults_mut().stall = nanos(start)..nanos(end);

        let most_attempts = HOPELESS * capacity.max(100.0) * scenario.duration.as_secs_f64();
        let mut recent = VecDeque::new();
        let first = -(shock.end().floor() as i32);
        for second in first..=(shock.horizon + HOLD_S) as i32 {
            simulation
                .run_until(secs(shock.end() + f64::from(second)))
                .ok()?;
            let empty_now = simulation.queue_depth() == 0;
            let tally = simulation.sink_mut();
            if tally.attempts as f64 > most_attempts {
                return None;
            }
            let mut seen = std::mem::take(&mut tally.second);
            seen.queue_emptied |= empty_now;
            if second > 0 {
                recent.push_back(seen);
            }
            if recent.len() == HOLD_S as usize {
                if self.is_healthy(&recent) {
                    return Some(f64::from(second) - f64::from(HOLD_S));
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

    fn scenario(&self, load: f64, shock: Shock, capacity: f64) -> Scenario {
        let mut scenario = self.subject.scenario.clone();
        scenario.duration = secs(shock.end() + f64::from(shock.horizon + HOLD_S));
        for client in &mut scenario.clients {
            client.rate = client.rate.map(|share| share * load);
        }
        let backend = &self.subject.lane.backend;
        if let (true, Some(queue), Some(workers)) =
            (shock.fills_queue, backend.queue, backend.workers)
        {
            // More than can be served in the whole run would change nothing.
            let backlog = f64::from(queue).min(capacity * scenario.duration.as_secs_f64());
            scenario
                .clients
                .push(filler(backlog + f64::from(workers), shock.warm_up));
        }
        scenario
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
    Duration::from_secs_f64(secs.max(0.0))
}

/// A client that sends a little over `requests` calls at `at` seconds, and never retries.
fn filler(requests: f64, at: f64) -> Client {
    const NEXT_TO_NOTHING: f64 = 1e-9;
    let surely_enough = requests + 5.0 * requests.sqrt();
    Client {
        spikes: vec![Spike {
            from: secs(at),
            to: secs(at + FILL_S),
            times: surely_enough / FILL_S / NEXT_TO_NOTHING,
        }],
        mode: Some(Mode::None.to_string()),
        ..Client::steady("backlog", NEXT_TO_NOTHING)
    }
}

#[derive(Debug, Default)]
struct Tally {
    /// Clients from this index on are the filler.
    callers: u32,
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
            Event::CallEnded {
                client, succeeded, ..
            } if client < self.callers => {
                self.second.ended += 1;
                self.second.succeeded += u32::from(succeeded);
            }
            _ => {}
        }
    }
}
