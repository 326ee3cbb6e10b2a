//! The scenario crate, used as the engines use it.

mod arrivals;
mod backend;
mod builtin;
mod errors;
mod format;
mod lanes;
mod set;
mod summary;

use stormbreak_scenario::{InputError, Scenario, parse};

const SAMPLE: &str = include_str!("../samples/scenario-v1.yaml");

fn scenario(yaml: &str) -> Scenario {
    parse(yaml, "test.yaml", &[]).expect("a valid scenario")
}

fn sample_with(sets: &[&str]) -> Result<Scenario, InputError> {
    let sets: Vec<String> = sets.iter().map(|set| set.to_string()).collect();
    parse(SAMPLE, "test.yaml", &sets)
}

/// Holds a file in `schemas/` to the code. `UPDATE_SCHEMAS=1` rewrites it.
fn assert_published(file: &str, schema: &serde_json::Value) {
    let path = format!("{}/../schemas/{file}", env!("CARGO_MANIFEST_DIR"));
    let current = format!("{schema:#}\n");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, &current).expect("schemas/ is writable");
    }
    let published = std::fs::read_to_string(path).expect("the schema is committed");
    let is_current = published.replace("\r\n", "\n") == current;
    assert!(is_current, "run this test with UPDATE_SCHEMAS=1");
}
