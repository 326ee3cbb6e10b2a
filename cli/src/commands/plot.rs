//! `stormbreak plot`.

use std::path::PathBuf;

use stormbreak_measure::parse;
use stormbreak_report::text::counted;

use crate::args::RequireArgs;
use crate::console;
use crate::exit::bad_input;
use crate::publish::{Publisher, open_folder};

/// Rebuild a summary and pictures from the agents' logs
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak plot results/storm/logs/*.jsonl
  docker compose logs | stormbreak plot - --out results/compose")]
pub(crate) struct Args {
    /// Log files of either agent or both, in any order; `-` is standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,

    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = "results/plot")]
    out: PathBuf,

    /// Print the summary as one line of JSON, and nothing else
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    require: RequireArgs,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let folder = open_folder(&args.out)?;
    let parsed = parse::read(&args.logs).map_err(|error| {
        if error.is_bad_input() {
            bad_input(error)
        } else {
            error.into()
        }
    })?;
    console::note(format_args!(
        "read {}, skipped {}",
        counted(parsed.events, "event"),
        counted(parsed.skipped_lines, "line")
    ));
    parsed.first_skipped.iter().for_each(console::note);
    let mut publisher = Publisher::new(args.json, &args.require.requirements);
    publisher.publish(&parsed.results, folder)?;
    publisher.finish()
}
