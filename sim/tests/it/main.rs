//! The simulator against other models, against theory and against its own promises.

mod reference;

use stormbreak_scenario::Scenario;
use stormbreak_scenario::summary::ModeSummary;

/// The means of `runs` runs of one mode.
fn means(scenario: &Scenario, mode: &str, runs: u32) -> ModeSummary {
    let lanes = [scenario.lane(mode).expect("a known mode")];
    let measured = stormbreak_sim::run_many(scenario, &lanes, 1, runs);
    measured.expect("a run within bounds").remove(0).summary
}
