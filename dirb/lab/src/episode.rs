//! One simulated run, stepped from decision to decision.

use std::time::Duration;

use anyhow::{Result, ensure};
use stormbreak::Budget;
use stormbreak_dirb::{Features, Observer, Tally, Telemetry, Windows};
use stormbreak_measure::Knobs;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::{Scenario, bounds, nanos};
use stormbreak_sim::{SimError, Simulation};

/// The mode whose budget is steered.
const MODE: &str = "istio-budget";

/// What happened between two decisions.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    /// From 0.
    pub(crate) number: usize,
    pub(crate) until: Duration,
    /// The budget that held, if it was of a kind that has knobs.
    pub(crate) budget: Option<Knobs>,
    /// What a controller sees at the step's end.
    pub(crate) features: Option<Features>,
    pub(crate) tally: Tally,
    /// Attempts that found the queue full. A caller cannot know this, so only a reward may use it.
    pub(crate) turned_away: u64,
}

pub(crate) struct Episode<S> {
    simulation: Simulation<(TurnedAway, S)>,
    observer: Observer,
    period: Duration,
    duration: Duration,
    steps: usize,
}

struct TurnedAway {
    queue: u32,
    count: u64,
}

impl Sink for TurnedAway {
    #[inline]
    fn record(&mut self, event: Event) {
        if let Event::Arrived { queue_depth, .. } = event {
            self.count += u64::from(queue_depth >= self.queue);
        }
    }
}

/// Refuses a scenario that a controller cannot steer.
pub(crate) fn check(scenario: &Scenario) -> Result<()> {
    let name = &scenario.name;
    ensure!(
        !scenario.is_graph(),
        "`dirb` steers the callers of one service, and `{name}` has {}; to try the shipped model \
         on one hop, give that client or call `mode: dirb` and run `stormbreak sim`",
        scenario.services.len()
    );
    ensure!(
        scenario.lane(MODE)?.hops.iter().any(|hop| !hop.pinned),
        "every client of `{name}` has a pinned `mode` or a budget of its own, so there is no \
         budget to steer"
    );
    Ok(())
}

impl<S: Sink> Episode<S> {
    /// A run at time 0. `budget` replaces the scenario's own.
    pub(crate) fn new(
        scenario: &Scenario,
        seed: u64,
        budget: Option<Budget>,
        windows: Windows,
        sink: S,
    ) -> Result<Self> {
        let mut lane = scenario.lane(MODE)?;
        if let Some(budget) = budget {
            for hop in lane.hops.iter_mut().filter(|hop| !hop.pinned) {
                hop.settings = hop.settings.clone().budget(budget.clone());
            }
        }
        // Without a queue, its depth does not tell a full backend from an idle one.
        let queue = lane
            .backend()
            .queue
            .filter(|queue| *queue > 0)
            .unwrap_or(u32::MAX);
        let sinks = (TurnedAway { queue, count: 0 }, sink);
        Ok(Self {
            simulation: Simulation::new(&lane, seed, sinks)?.with_window(),
            observer: Observer::new(windows),
            period: windows.decision(),
            duration: scenario.duration,
            steps: 0,
        })
    }

    /// Runs to the next decision.
    pub(crate) fn advance(&mut self) -> Result<(Step, Telemetry)> {
        let since = self.simulation.now();
        let until = since + self.period;
        ensure!(until <= bounds::RUN, SimError::TooLong);
        self.simulation.run_until(until)?;
        let Some(telemetry) = self.simulation.telemetry() else {
            unreachable!("an episode's simulation is made with a window");
        };
        let budget = telemetry.budget();
        if let Some(budget) = budget {
            self.simulation
                .sink_mut()
                .budget_set(nanos(since), budget.knobs);
        }
        let step = Step {
            number: self.steps,
            until,
            budget: budget.map(|budget| budget.knobs),
            features: budget.and_then(|budget| self.observer.observe(&telemetry, &budget)),
            tally: telemetry.tally(self.period, Duration::ZERO),
            turned_away: std::mem::take(&mut self.simulation.sink_mut().0.count),
        };
        self.steps += 1;
        Ok((step, telemetry))
    }

    pub(crate) fn set(&mut self, knobs: Knobs) -> Result<()> {
        Ok(self
            .simulation
            .policies()
            .iter()
            .try_for_each(|policy| knobs.apply(policy))?)
    }

    /// Attempts in flight, which only a concurrency budget counts.
    pub(crate) fn in_flight(&self) -> u32 {
        self.simulation
            .policies()
            .iter()
            .map(|it| it.snapshot().budget.in_flight)
            .sum()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.simulation.is_done() && self.simulation.now() >= self.duration
    }

    pub(crate) fn into_sink(self) -> S {
        self.simulation.into_sink().1
    }
}
