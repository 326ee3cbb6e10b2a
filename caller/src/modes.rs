//! Which modes a live agent can run.

use stormbreak_scenario::{Lane, NamedMode, Scenario};

/// Checks that this build can run every policy of `lane`.
///
/// # Errors
///
/// If one is another crate's and the feature `peers` is off.
pub fn check_available(lane: &Lane) -> anyhow::Result<()> {
    if let (Some(mode), false) = (lane.peer(), cfg!(feature = "peers")) {
        anyhow::bail!("the mode `{mode}` needs a build with `--features peers`");
    }
    Ok(())
}

/// A lane for each mode of the registry that this build can run on `scenario`, and then for each
/// of the scenario's own.
///
/// # Errors
///
/// If one of the scenario's own makes no sense under its limits.
pub fn runnable_lanes(scenario: &Scenario) -> anyhow::Result<Vec<Lane>> {
    let named = NamedMode::all().filter_map(|mode| scenario.lane(&mode.to_string()).ok());
    let mut lanes: Vec<Lane> = named.collect();
    for entry in &scenario.modes {
        let lane = scenario.lane_of(entry)?;
        if lanes.iter().all(|earlier| earlier.name != lane.name) {
            lanes.push(lane);
        }
    }
    lanes.retain(|lane| check_available(lane).is_ok());
    Ok(lanes)
}
