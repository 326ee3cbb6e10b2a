//! Whole runs, measured: one, or many across all cores.

use rayon::prelude::*;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_measure::{Frame, Measured, Recorder};
use stormbreak_scenario::{Lane, Scenario};

use crate::{SimError, Simulation};

/// The most runs of one mode, each of whose summaries is kept until all are merged.
pub const MOST_RUNS: u32 = 10_000;

/// Runs one lane to its end and measures it.
pub fn run(lane: &Lane, seed: u64) -> Result<Measured, SimError> {
    let mut simulation = Simulation::new(lane, seed, Recorder::new(&Frame::of_lane(lane)))?;
    simulation.run_to_end()?;
    let mut measured = simulation.into_sink().finish(&lane.name);
    measured.summary.policy = serde_json::to_value(&lane.settings).ok();
    Ok(measured)
}

/// Runs each lane on the `runs` seeds from `first_seed`, at least once, across all cores.
///
/// Each lane's summary holds the means and spreads of its runs, and its series is the first
/// run's. The result does not depend on the number of cores.
pub fn run_many(lanes: &[Lane], first_seed: u64, runs: u32) -> Result<Vec<Measured>, SimError> {
    let run_lane = |lane: &Lane| {
        let nth = |index: u32| run(lane, first_seed.wrapping_add(index.into()));
        let later_summary = |index| nth(index).map(|measured| measured.summary);
        let (first, later): (_, Result<Vec<_>, _>) = rayon::join(
            || nth(0),
            || (1..runs).into_par_iter().map(later_summary).collect(),
        );
        let (Measured { summary, series }, mut summaries) = (first?, later?);
        summaries.insert(0, summary);
        let summary = ModeSummary::merge(&summaries);
        Ok(Measured { summary, series })
    };
    lanes.par_iter().map(run_lane).collect()
}

/// Finds a lane that cannot be simulated, without running any.
pub fn check_lanes(lanes: &[Lane]) -> Result<(), SimError> {
    (lanes.iter()).try_for_each(|lane| Simulation::new(lane, 0, ()).map(drop))
}

/// [`run_many`], with all that a report needs.
pub fn compare(
    scenario: &Scenario,
    lanes: &[Lane],
    first_seed: u64,
    runs: u32,
) -> Result<Results, SimError> {
    let measured = run_many(lanes, first_seed, runs)?.into_iter();
    let (modes, series) = measured.map(|lane| (lane.summary, lane.series)).unzip();
    let summary = Summary::new(&scenario.name, Engine::Sim, Some(first_seed), modes);
    Ok(Results {
        summary: Summary { runs, ..summary },
        about: Some(scenario.about.clone()).filter(|about| !about.is_empty()),
        frame: Frame::of(&scenario.topology()),
        series,
        warnings: Vec::new(),
    })
}
