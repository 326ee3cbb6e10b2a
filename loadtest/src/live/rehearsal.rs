//! A simulated run of a lane, to learn what a live one will ask of the machine. No formula says
//! that for a graph or a loop: the product of the attempts is far too high, and a loop's rate
//! depends on its answers.

use std::time::Duration;

use anyhow::ensure;
use stormbreak_caller::MAX_CALLS_IN_FLIGHT;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::{Driver, Lane, Nanos, SECOND, bounds};
use stormbreak_sim::Simulation;

/// More than one process can send and serve, on any machine.
const MOST_ATTEMPTS_PER_SECOND: u64 = 1_000_000;
const SHORTEST_STEP: Duration = Duration::from_secs(1);
/// A run's length is known to within one step.
const LONGEST_STEP: Duration = Duration::from_secs(30);

/// The rate of attempts in the busiest stretch of `SECONDS`.
#[derive(Clone, Debug, Default)]
pub(super) struct Busiest<const SECONDS: u64> {
    stretch: u64,
    count: u64,
    most: u64,
}

impl<const SECONDS: u64> Busiest<SECONDS> {
    fn count(&mut self, at: Nanos) {
        let stretch = at / (SECONDS * SECOND);
        self.count = 1 + if stretch == self.stretch {
            self.count
        } else {
            0
        };
        (self.stretch, self.most) = (stretch, self.most.max(self.count));
    }

    pub(super) fn per_second(&self) -> u64 {
        self.most / SECONDS
    }
}

/// The peaks of a run, over all of its hops.
#[derive(Clone, Debug, Default)]
pub(super) struct Rehearsal {
    pub(super) peak: Busiest<1>,
    pub(super) sustained: Busiest<5>,
    pub(super) attempts_in_flight: usize,
    /// About how long it takes until the load, its calls and any backlog that makes hops have ended.
    pub(super) length: Duration,
    in_flight: usize,
}

impl Rehearsal {
    /// Fails if the lane could not be run live.
    pub(super) fn of(lane: &Lane, seed: u64) -> anyhow::Result<Self> {
        let mut lane = lane.clone();
        // Another crate's settings are those of our mode that is most like it.
        let peers = (lane.hops.iter_mut()).filter(|hop| matches!(hop.driver, Driver::Peer(_)));
        peers.for_each(|hop| hop.driver = Driver::Library);
        let mut run = Simulation::new(&lane, seed, Self::default())?;
        while !run.is_done() && run.now() < bounds::RUN {
            // In steps, so that a run that is far too large is refused before it has taken long.
            run.run_until(run.now() + (run.now() / 8).clamp(SHORTEST_STEP, LONGEST_STEP))?;
            run.sink().check()?;
        }
        run.run_to_end()?;
        Ok(Self {
            length: run.now().max(lane.topology.duration),
            ..run.into_sink()
        })
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.peak.per_second() <= MOST_ATTEMPTS_PER_SECOND,
            "over {MOST_ATTEMPTS_PER_SECOND} requests a second; lower the load, or use `sim`"
        );
        ensure!(
            self.attempts_in_flight <= MAX_CALLS_IN_FLIGHT,
            "over {MAX_CALLS_IN_FLIGHT} requests in flight; lower the load, or use `sim`"
        );
        Ok(())
    }
}

impl Sink for Rehearsal {
    fn record(&mut self, event: Event) {
        match event {
            Event::Arrived { at, .. } => {
                self.peak.count(at);
                self.sustained.count(at);
                self.in_flight += 1;
                self.attempts_in_flight = self.attempts_in_flight.max(self.in_flight);
            }
            Event::AttemptEnded { .. } => self.in_flight = self.in_flight.saturating_sub(1),
            _ => {}
        }
    }
}
