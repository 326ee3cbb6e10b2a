//! `tune --for`: the winner as another system's config, and what the library would gain over it.

use stormbreak::Mode;
use stormbreak::unstable::resolve;
use stormbreak_interop::config::System;
use stormbreak_report::text::{printable, times};
use stormbreak_scenario::{BACKEND, Lane, Scenario};
use stormbreak_sim::{Express, Trial, Tuning};

use crate::console;

pub(super) fn express(system: System) -> Box<Express> {
    Box::new(move |lane| system.express(lane).map_err(|error| format!("{error:#}")))
}

/// The config of one hop. A lone backend goes by its scenario's name.
pub(super) fn config(
    system: System,
    scenario: &Scenario,
    lane: &Lane,
    hop: usize,
) -> anyhow::Result<String> {
    let service = &lane.topology.services[lane.topology.hops[hop].to].name;
    let name = if service == BACKEND {
        &scenario.name
    } else {
        service
    };
    system.write(&lane.hops[hop].settings, name)
}

/// A proxy's bulkhead is a limit on connections.
pub(super) fn warn_of_connections(system: System, winner: &Trial) {
    let policies = winner
        .mode
        .hops
        .iter()
        .map(|hop| &hop.policy)
        .chain([&winner.mode.policy]);
    let limits = policies
        .filter_map(|it| resolve(it).ok())
        .any(|it| it.mode == Mode::Bulkhead);
    if limits && matches!(system, System::Istio | System::Envoy) {
        console::note(
            "\nIt limits each proxy's connections, which holds requests back only over HTTP/1. For \
             HTTP/2 or gRPC, leave `bulkhead` out of --modes.",
        );
    }
}

/// One config, or one for each hop where each keeps its own timeouts.
pub(super) fn print(
    system: System,
    tuning: &Tuning,
    winner: &Trial,
    as_summaries: bool,
) -> anyhow::Result<()> {
    if as_summaries {
        return (winner.summaries.iter()).try_for_each(|summary| console::print(summary.to_json()));
    }
    let mut configs = Vec::new();
    for scenario in tuning.scenarios {
        let lane = scenario.lane_of(&winner.mode)?;
        for hop in (0..lane.hops.len()).filter(|&hop| lane.topology.hops[hop].mode.is_none()) {
            let config = config(system, scenario, &lane, hop)?;
            if !tuning.is_by_hop() {
                return console::print(config);
            }
            configs.push(format!(
                "# {}\n{config}",
                printable(&lane.topology.hop_name(hop))
            ));
        }
    }
    console::note("Each hop has a config of its own. --out writes each to a file.");
    console::print(configs.join("---\n"))
}

/// Searches again with all that the library has, but for hedging, which not every request suits.
pub(super) fn show_gain(system: System, tuning: &Tuning, winner: &Trial) -> anyhow::Result<()> {
    console::note("\nSearching the library's modes, to compare...");
    let modes: Vec<Mode> = Mode::ALL
        .iter()
        .copied()
        .filter(|&it| it != Mode::Hedged)
        .collect();
    let tuned = Tuning {
        modes: &modes,
        express: None,
        ..*tuning
    }
    .run()?;
    let library = tuned.best();
    let [theirs, ours] = [winner, library].map(|it| {
        format!(
            "{:.1}% of calls at {} load",
            it.standing.success_rate * 100.0,
            times(it.standing.load)
        )
    });
    let gain = (library.standing.success_rate - winner.standing.success_rate) * 100.0;
    let mode = resolve(&library.mode.policy)?.mode;
    let system = match tuning.modes.len() < system.modes().len() {
        true => format!("{system} with those --modes"),
        false => system.to_string(),
    };
    console::note(match library.keeps_limits() && gain >= 0.1 {
        true => format!(
            "The library would gain {gain:.1} points with {mode}: {ours}, against {theirs} under {system}."
        ),
        false => format!("The library would gain nothing over {theirs} under {system}."),
    });
    Ok(())
}
