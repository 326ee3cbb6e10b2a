//! `stormbreak tune`.

use std::time::Duration;

use anyhow::bail;
use stormbreak::Mode;
use stormbreak::unstable::duration;
use stormbreak_measure::require::Requirement;
use stormbreak_report::table::Table;
use stormbreak_report::text::{counted, percent, times};
use stormbreak_report::words::verdict;
use stormbreak_scenario::OWN_POLICY_LANE;
use stormbreak_sim::{MOST_RUNS, Trial, Tuned, Tuning};

use crate::args::load_scenario;
use crate::console;
use crate::exit::bad_input;

/// Search for the policy that completes the most calls within your limits
///
/// One policy serves all the scenarios. Its settings go to standard output, ready for a service,
/// `PUT /policy` or --policy. If no policy keeps the limits, the exit status is 1.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak tune metastable partial --max-amplification 1.3 > policy.json
  stormbreak tune storm --max-p99 2s --require 'mine.recovered==true'")]
pub(crate) struct Args {
    /// Built-in names (see `stormbreak scenarios`) or scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,

    /// The most attempts for each call, as a mean over a run
    #[arg(long, value_name = "FACTOR", value_parser = amplification)]
    max_amplification: Option<f64>,

    /// The longest p99 latency of successful calls, as in 2s
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    max_p99: Option<Duration>,

    /// Any other limit on the candidate, as in 'mine.recovered==true' (repeatable)
    #[arg(long = "require", value_name = "CONDITION")]
    requirements: Vec<Requirement>,

    /// Search only these of the library's modes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    modes: Vec<Mode>,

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

    /// Print the winner's summary for each scenario instead; its settings are modes[0].policy
    #[arg(long)]
    json: bool,
}

fn amplification(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse::<f64>().ok();
    (factor.filter(|factor| factor.is_finite() && *factor > 0.0))
        .ok_or("expected a factor such as 1.5, where 1 means no retries")
}

impl Args {
    fn limits(&self) -> anyhow::Result<Vec<Requirement>> {
        let p99_ms = self.max_p99.map(|most| most.as_nanos() as f64 / 1e6);
        let mut limits = self.requirements.clone();
        for (field, most) in [
            ("amplification", self.max_amplification),
            ("latency_ms.p99", p99_ms),
        ] {
            if let Some(most) = most {
                limits.push(format!("{OWN_POLICY_LANE}.{field}<={most}").parse()?);
            }
        }
        Ok(limits)
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let scenarios = args
        .scenarios
        .iter()
        .map(|name| load_scenario(name, &args.sets));
    let is_chosen = |mode: &Mode| args.modes.is_empty() || args.modes.contains(mode);
    let tuning = Tuning {
        scenarios: &scenarios.collect::<Result<Vec<_>, _>>()?,
        modes: &Mode::ALL
            .iter()
            .copied()
            .filter(is_chosen)
            .collect::<Vec<_>>(),
        limits: &args.limits()?,
        seed: args.seed,
        confirming_runs: args.runs,
    };
    let modes = counted(tuning.modes.len() as u64, "mode");
    console::note(format_args!("Searching the settings of {modes}..."));
    let tuned = tuning.run().map_err(bad_input)?;
    show_search(&tuned);
    if !tuned.best.keeps_limits() {
        let broken = tuned.best.broken_limits.join("\n  ");
        bail!("no candidate keeps the limits in every run; the nearest breaks\n  {broken}");
    }
    show_winner(&tuned.best, args.runs);
    if args.json {
        (tuned.best.summaries.iter()).try_for_each(|summary| console::print(summary.to_json()))
    } else {
        console::print(serde_json::to_string_pretty(&tuned.best.settings)?)
    }
}

fn show_search(tuned: &Tuned) {
    let mut table = Table::new(["mode", "success", "load", "limits"]);
    for (mode, trial) in &tuned.by_mode {
        table.row([
            mode.to_string().as_str(),
            &percent(trial.success_rate()),
            &times(trial.amplification()),
            if trial.keeps_limits() {
                "kept"
            } else {
                "broken"
            },
        ]);
    }
    let tried = counted(tuned.candidates as u64, "candidate");
    console::note(format_args!(
        "Tried {tried}. The best of each mode:\n\n{table}\n"
    ));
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
