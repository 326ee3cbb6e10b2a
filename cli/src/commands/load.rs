//! `stormbreak load`.

use stormbreak_loadtest::triggers::{Refused, Totals, Triggers};
use stormbreak_report::text::{counted, percent, printable};

use crate::console;
use crate::exit::bad_input;

/// Send bursts of calls through an agent_a that is already running
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak load http://localhost:8000
  stormbreak load http://localhost:8000 --triggers 1 --count 500 --mode exponential")]
pub(crate) struct Args {
    #[command(flatten)]
    triggers: Triggers,

    /// Print the totals as one line of JSON, and nothing else
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let totals = match args.triggers.run() {
        Err(error) if error.is::<Refused>() => return Err(bad_input(error)),
        ran => ran?,
    };
    if let Some(warning) = &totals.warning {
        console::note(format_args!("warning: {warning}"));
    }
    if args.json {
        console::print(serde_json::to_string(&totals)?)
    } else {
        console::print(in_words(&totals))
    }
}

fn in_words(totals: &Totals) -> String {
    let per_call = |count: u64| count as f64 / totals.calls.max(1) as f64;
    let mut text = format!(
        "{}: {} of {} succeeded ({}), with {} ({:.2}× load), in {:.1} s\n",
        printable(&totals.mode),
        totals.succeeded,
        counted(totals.calls, "call"),
        percent(per_call(totals.succeeded)),
        counted(totals.attempts, "attempt"),
        per_call(totals.attempts),
        totals.elapsed_ms as f64 / 1e3,
    );
    for (kind, count) in &totals.failures {
        text += &format!("  {count} failed with {}\n", printable(kind));
    }
    text
}
