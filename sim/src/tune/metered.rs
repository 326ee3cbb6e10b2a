//! A run that counts its requests, and ends once it is plain that it cannot win.

use std::time::Duration;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Frame, Recorder};
use stormbreak_scenario::{Lane, bounds};

use crate::{SimError, Simulation};

/// A graph that gets this many times the requests that its calls need is in a storm. Seeing that
/// through would take most of a search's time.
const HOPELESS_LOAD: f64 = 30.0;
/// So few requests cost nothing to see through.
const ALWAYS_ALLOWED: f64 = 10_000.0;
const LOOKS_IN_A_RUN: u32 = 256;
/// Setting up and summing up one hop costs about as much as this many requests.
const WORK_OF_A_HOP: u64 = 100;

#[derive(Default)]
struct Meter {
    clients: u32,
    client_calls: u64,
    requests: u64,
}

impl Sink for Meter {
    #[inline]
    fn record(&mut self, event: Event) {
        if let Event::Arrived { hop, attempt, .. } = event {
            self.requests += 1;
            self.client_calls += u64::from(hop < self.clients && attempt == 1);
        }
    }
}

/// A run's summary or why it was stopped, and what it cost in requests.
pub(super) struct Metered {
    pub(super) outcome: Result<ModeSummary, SimError>,
    pub(super) work: u64,
}

/// Fails only if `lane` cannot be simulated at all.
pub(super) fn run(lane: &Lane, seed: u64) -> Result<Metered, SimError> {
    let meter = Meter {
        clients: lane.topology.loads.len() as u32,
        ..Meter::default()
    };
    let recorder = Recorder::new(&Frame::of_lane(lane));
    let mut simulation = Simulation::new(lane, seed, (meter, recorder))?;
    let ended = see_through(lane, &mut simulation);
    let (meter, recorder) = simulation.into_sink();
    Ok(Metered {
        outcome: ended.map(|()| ModeSummary {
            policy: serde_json::to_value(&lane.settings).ok(),
            ..recorder.finish(&lane.name).summary
        }),
        work: meter.requests + WORK_OF_A_HOP * lane.hops.len() as u64,
    })
}

fn see_through(lane: &Lane, run: &mut Simulation<(Meter, Recorder)>) -> Result<(), SimError> {
    let topology = &lane.topology;
    let calls = topology.expected_calls().max(1.0);
    let needed = topology.calls_by_hop(|load| load.expected_calls(topology.duration));
    let needed_by_a_call = (needed.iter().sum::<f64>() / calls).max(1.0);
    while topology.is_graph() && !run.is_done() && run.now() < bounds::RUN {
        // Steps grow once the load has ended, so that a long tail takes few of them.
        let step = topology.duration.max(run.now()) / LOOKS_IN_A_RUN + Duration::from_nanos(1);
        run.run_until((run.now() + step).min(bounds::RUN))?;
        let (meter, _) = run.sink();
        let needed = needed_by_a_call * calls.max(meter.client_calls as f64);
        if meter.requests as f64 > ALWAYS_ALLOWED + HOPELESS_LOAD * needed {
            return Err(SimError::Storm(HOPELESS_LOAD));
        }
    }
    run.run_to_end()
}
