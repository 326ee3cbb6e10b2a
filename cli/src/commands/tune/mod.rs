//! `stormbreak tune`.

mod advice;
mod foreign;
mod settings;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use stormbreak::Mode;
use stormbreak::unstable::duration;
use stormbreak_interop::config::System;
use stormbreak_measure::require::Requirement;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_measure::{Frame, Recorder};
use stormbreak_report::table::Table;
use stormbreak_report::text::{counted, list, percent, times};
use stormbreak_report::words::verdict;
use stormbreak_scenario::{ModeEntry, NamedMode, OWN_POLICY_LANE, Scenario};
use stormbreak_sim::{MOST_RUNS, Trial, Tuned, Tuning};

use crate::args::load_scenario;
use crate::console;
use crate::exit::bad_input;

/// Search for the policy that completes the most calls within your limits
///
/// One policy serves all the scenarios. Its settings go to standard output, ready for a service,
/// `PUT /policy` or --policy. If no policy keeps the limits, the exit status is 1.
///
/// Where there are several services, or clients with limits of their own, it also says which layers
/// should retry. Each hop keeps its timeouts, and the output is an entry for the scenario's `modes`.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak tune metastable partial --max-amplification 1.3 > policy.json
  stormbreak tune metastable --for istio > mesh.yaml
  stormbreak tune storm --max-p99 2s --require 'mine.recovered==true'
  stormbreak tune cascade --require 'mine.hops.payments.db.amplification<=1.2' --out results")]
pub(crate) struct Args {
    /// Built-in names (see `stormbreak scenarios`) or scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,

    /// The most attempts for each call, as a mean over a run, at any service
    #[arg(long, value_name = "FACTOR", value_parser = amplification)]
    max_amplification: Option<f64>,

    /// The longest p99 latency of successful calls, as in 2s
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    max_p99: Option<Duration>,

    /// Any other limit on the candidate, as in 'mine.recovered==true' (repeatable)
    #[arg(long = "require", value_name = "CONDITION")]
    requirements: Vec<Requirement>,

    /// Search only these of the library's modes
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = library_mode)]
    modes: Vec<Mode>,

    /// Search only what this system can express, and print its own config
    #[arg(long = "for", value_name = "SYSTEM", ignore_case = true)]
    system: Option<System>,

    /// Override a key of each scenario, as in clients.web.rate=400 (repeatable)
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,

    /// The first seed of the search
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// The number of fresh seeds on which the winner must keep the limits
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_RUNS)))]
    runs: u32,

    /// Also write each hop's settings to a file of its own, under this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print the winner's summary for each scenario instead; its settings are modes[0].policy
    #[arg(long)]
    json: bool,
}

fn library_mode(name: &str) -> Result<Mode, String> {
    match name.parse() {
        Ok(NamedMode::Cooperative) => Err(
            "`cooperative` changes the services too, and a search changes only the callers' \
             settings; search `adaptive`, with `shield: {kind: adaptive}` on the services"
                .to_owned(),
        ),
        _ => name.parse::<Mode>().map_err(|error| error.to_string()),
    }
}

fn amplification(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse::<f64>().ok();
    (factor.filter(|factor| factor.is_finite() && *factor > 0.0))
        .ok_or("expected a factor such as 1.5, where 1 means no retries")
}

impl Args {
    fn limits(&self, scenarios: &[Scenario]) -> anyhow::Result<Vec<Requirement>> {
        let p99_ms = self.max_p99.map(|most| most.as_nanos() as f64 / 1e6);
        let mut limits = self.requirements.clone();
        let load = match scenarios.iter().any(Scenario::is_graph) {
            true => "worst_amplification",
            false => "amplification",
        };
        for (field, most) in [(load, self.max_amplification), ("latency_ms.p99", p99_ms)] {
            if let Some(most) = most {
                limits.push(format!("{OWN_POLICY_LANE}.{field}<={most}").parse()?);
            }
        }
        Ok(limits)
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let load = |name: &String| load_scenario(name, &args.sets);
    let scenarios: Vec<Scenario> = args.scenarios.iter().map(load).collect::<Result<_, _>>()?;
    let is_chosen = |mode: &Mode| args.modes.is_empty() || args.modes.contains(mode);
    let offered = args.system.map_or(Mode::ALL, System::modes);
    if let Some((system, mode)) = args
        .system
        .zip(args.modes.iter().find(|it| !offered.contains(it)))
    {
        let offered: Vec<_> = offered.iter().map(|it| it.as_str()).collect();
        return Err(bad_input(anyhow!(
            "{system} has nothing like `{mode}`; it has {}",
            list(&offered)
        )));
    }
    let modes: Vec<Mode> = offered.iter().copied().filter(is_chosen).collect();
    let express = args.system.map(foreign::express);
    let tuning = Tuning {
        scenarios: &scenarios,
        modes: &modes,
        limits: &args.limits(&scenarios)?,
        seed: args.seed,
        confirming_runs: args.runs,
        express: express.as_deref(),
    };
    let is_by_hop = tuning.is_by_hop();
    if is_by_hop {
        (scenarios.iter()).try_for_each(|scenario| check_limits(scenario, tuning.limits))?;
    }
    let folders = args.out.as_deref();
    let folders = folders.map(|out| settings::open_folders(out, &scenarios));
    let folders = folders.transpose()?.unwrap_or_default();

    let modes = counted(modes.len() as u64, "mode");
    console::note(format_args!("Searching the settings of {modes}..."));
    let tuned = tuning.run().map_err(bad_input)?;
    show_search(&tuned, is_by_hop);
    let best = tuned.best();
    if !best.keeps_limits() {
        let broken = best.standing.broken_limits.join("\n  ");
        bail!("no candidate keeps the limits in every run; the nearest breaks\n  {broken}");
    }
    let mut modes = best.summaries.iter().flat_map(|summary| &summary.modes);
    if modes.any(ModeSummary::hedges) {
        console::note(
            "The winner hedges, which suits only requests that are safe to run twice at once. For \
             any others, leave `hedged` out of --modes.\n",
        );
    }
    if let Some(system) = args.system {
        show_winner(best, args.runs);
        foreign::warn_of_connections(system, best);
        foreign::print(system, &tuning, best, args.json)?;
        foreign::show_gain(system, &tuning, best)?;
    } else if is_by_hop {
        console::note(advice::text(&scenarios, &tuned, args.runs)?);
        settings::print_modes(&scenarios, &tuned, args.json)?;
    } else {
        show_winner(best, args.runs);
        settings::print_policy(best, args.json)?;
    }
    (scenarios.iter().zip(folders)).try_for_each(|(scenario, folder)| {
        settings::write(scenario, &best.mode, args.system, folder)
    })
}

/// Finds a limit that names something which `scenario` lacks, without running it.
fn check_limits(scenario: &Scenario, limits: &[Requirement]) -> anyhow::Result<()> {
    let lane = scenario.lane_of(&ModeEntry::named(OWN_POLICY_LANE))?;
    let blank = ModeSummary {
        policy: serde_json::to_value(&lane.settings).ok(),
        ..(Recorder::new(&Frame::of_lane(&lane)).finish(&lane.name)).summary
    };
    let result = serde_json::json!({ "modes": [blank] });
    for limit in limits {
        limit.judge(&result).context(scenario.name.clone())?;
    }
    Ok(())
}

fn show_search(tuned: &Tuned, is_by_hop: bool) {
    let mut table = Table::new(["mode", "success", "load", "limits"]);
    for (mode, standing) in &tuned.by_mode {
        let (success, load) = (percent(standing.success_rate), times(standing.load));
        let figures = match (&standing.stopped, standing.keeps_limits()) {
            (Some(_), _) => ["-", "-", "stopped"],
            (None, true) => [&success, &load, "kept"],
            (None, false) => [&success, &load, "broken"],
        };
        table.row([mode.as_str()].into_iter().chain(figures));
    }
    let tried = counted(tuned.candidates as u64, "candidate");
    let used = if is_by_hop { ", used everywhere" } else { "" };
    console::note(format_args!(
        "Tried {tried}. The best of each mode{used}:\n\n{table}\n"
    ));
    if tuned.cut_short {
        console::note(
            "These runs are large, so some candidates went untried. A shorter `duration` or fewer \
             --modes would leave room for more.",
        );
    }
    if tuned.unconfirmed > 0 {
        let leaders = counted(tuned.unconfirmed as u64, "leading candidate");
        console::note(format_args!("{leaders} then broke a limit on fresh seeds."));
    }
}

fn show_winner(winner: &Trial, runs: u32) {
    let seeds = counted(runs.into(), "fresh seed");
    console::note(format_args!("The winner, on {seeds}:"));
    for summary in &winner.summaries {
        for mode in &summary.modes {
            console::note(format_args!("  {}: {}", summary.scenario, verdict(mode)));
        }
    }
}
