//! The simulator against other models, against theory and against its own promises.

mod adaptive;
mod conservation;
mod gate_cases;
mod generated;
mod graphs;
mod hedging;
mod logs;
mod reference;
mod remedies;
mod shields;
mod stepping;
mod theory;
mod tune;

use stormbreak_measure::event::Event;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_scenario::Scenario;
use stormbreak_sim::Simulation;

/// The means of `runs` runs of one mode.
fn means(scenario: &Scenario, mode: &str, runs: u32) -> ModeSummary {
    let lanes = [scenario.lane(mode).expect("a known mode")];
    let measured = stormbreak_sim::run_many(&lanes, 1, runs);
    measured.expect("a run within bounds").remove(0).summary
}

fn scenario(yaml: &str) -> Scenario {
    stormbreak_scenario::parse(yaml, "test.yaml", &[]).expect("a valid scenario")
}

/// A built-in scenario with `--set` changes.
fn changed(name: &str, sets: &[&str]) -> Scenario {
    let sets: Vec<String> = sets.iter().map(|set| set.to_string()).collect();
    stormbreak_scenario::load(name, &sets).expect("a valid scenario")
}

/// Every event of one run.
fn events(scenario: &Scenario, mode: &str, seed: u64) -> Vec<Event> {
    let lane = scenario.lane(mode).expect("a known mode");
    let mut simulation = Simulation::new(&lane, seed, Vec::new()).expect("a valid lane");
    simulation.run_to_end().expect("a run within bounds");
    simulation.into_sink()
}
