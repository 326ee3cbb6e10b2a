//! The scenario crate, used as the engines use it.

mod arrivals;
mod backend;
mod builtin;
mod errors;
mod foreign;
mod format;
mod lanes;
mod services;
mod set;

use stormbreak_scenario::{InputError, Scenario, parse};

const SAMPLE: &str = include_str!("../samples/scenario-v1.yaml");

fn scenario(yaml: &str) -> Scenario {
    parse(yaml, "test.yaml", &[]).expect("a valid scenario")
}

fn sample_with(sets: &[&str]) -> Result<Scenario, InputError> {
    let sets: Vec<String> = sets.iter().map(|set| set.to_string()).collect();
    parse(SAMPLE, "test.yaml", &sets)
}
