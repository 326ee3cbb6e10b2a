//! The winner in forms that programs load: on standard output, and as a file for each hop.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::anyhow;
use serde_json::{Value, json};
use stormbreak::Settings;
use stormbreak_interop::config::System;
use stormbreak_report::folder::{Folder, file_name};
use stormbreak_scenario::{ModeEntry, Scenario};
use stormbreak_sim::{Trial, Tuned};

use super::foreign;
use crate::console;
use crate::exit::bad_input;
use crate::publish::open_folder;

pub(super) fn print_policy(winner: &Trial, as_summaries: bool) -> anyhow::Result<()> {
    if as_summaries {
        (winner.summaries.iter()).try_for_each(|summary| console::print(summary.to_json()))
    } else {
        console::print(serde_json::to_string_pretty(&winner.mode.policy)?)
    }
}

/// One line for each scenario, since a line of JSON can be pasted into YAML at any depth.
pub(super) fn print_modes(
    scenarios: &[Scenario],
    tuned: &Tuned,
    as_summaries: bool,
) -> anyhow::Result<()> {
    let winner = tuned.best();
    for (index, scenario) in scenarios.iter().enumerate() {
        let mode = mode_for(scenario, &winner.mode);
        if as_summaries {
            let mut summary = winner.summaries[index].to_json();
            summary["tuning"] = json!({
                "mode": mode,
                "one_policy": rival(&tuned.one_policy, index),
                "gain": (tuned.by_hop.as_ref().and_then(|by_hop| by_hop.gain))
                    .map(|gain| json!({"score": gain.score, "noise": gain.noise})),
            });
            console::print(summary)?;
        } else {
            console::print(serde_json::to_string(&mode)?)?;
        }
    }
    Ok(())
}

/// What the one policy did on the scenario at `index`, if it kept the limits.
fn rival(trial: &Trial, index: usize) -> Option<Value> {
    let summary = trial
        .summaries
        .get(index)
        .filter(|_| trial.keeps_limits())?;
    let figures = summary.modes.first()?;
    Some(json!({
        "policy": trial.mode.policy,
        "success_rate": figures.success_rate,
        "worst_amplification": figures.worst_amplification,
    }))
}

/// `mode` without the hops of other scenarios, which this one would refuse.
fn mode_for(scenario: &Scenario, mode: &ModeEntry) -> ModeEntry {
    let topology = scenario.topology();
    let ends = topology.hops.iter();
    let known: HashSet<_> =
        (ends.map(|hop| (&hop.from, &topology.services[hop.to].name))).collect();
    let mut mode = mode.clone();
    mode.hops
        .retain(|hop| known.contains(&(&hop.from, &hop.to)));
    mode
}

/// `out/tune/NAME` for each scenario.
pub(super) fn open_folders(out: &Path, scenarios: &[Scenario]) -> anyhow::Result<Vec<Folder>> {
    let mut taken = HashSet::new();
    let open = |Scenario { name, .. }: &Scenario| {
        if !taken.insert(file_name(name).to_lowercase()) {
            return Err(bad_input(anyhow!(
                "two scenarios are named `{name}`, so one's files would replace the other's: give \
                 each its own `name`"
            )));
        }
        open_folder(&out.join("tune").join(file_name(name)))
    };
    scenarios.iter().map(open).collect()
}

/// Writes the full settings of each hop that is not pinned, as `FROM.TO.json`, or its config for `system`. Hops of one name
/// whose settings differ get a file each, numbered from the second.
pub(super) fn write(
    scenario: &Scenario,
    mode: &ModeEntry,
    system: Option<System>,
    mut folder: Folder,
) -> anyhow::Result<()> {
    let lane = scenario.lane_of(mode)?;
    // In lower case, as some file systems tell no others apart.
    let mut written: BTreeMap<String, Vec<(String, &Settings)>> = BTreeMap::new();
    for (index, (hop, runs)) in lane.topology.hops.iter().zip(&lane.hops).enumerate() {
        let stem = file_name(&lane.topology.hop_name(index));
        let namesakes = written.entry(stem.to_lowercase()).or_default();
        let own = (stem.clone(), &runs.settings);
        if hop.mode.is_some() || namesakes.contains(&own) {
            continue;
        }
        namesakes.push(own);
        let extension = system.map_or("json", System::extension);
        let file = match namesakes.len() {
            1 => format!("{stem}.{extension}"),
            nth => format!("{stem}+{nth}.{extension}"),
        };
        let text = match system {
            Some(system) => foreign::config(system, scenario, &lane, index)?,
            None => serde_json::to_string_pretty(&runs.settings)? + "\n",
        };
        folder.write(&file, text)?;
    }
    let path = folder.commit()?;
    console::note(format_args!("Each hop's settings: {}", path.display()));
    Ok(())
}
