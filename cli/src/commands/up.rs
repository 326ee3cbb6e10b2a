//! `stormbreak up`.

use stormbreak_loadtest::up::Pair;

use crate::exit::bad_input;

/// Run both agents until Ctrl-C, logging to standard output
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak up > run.jsonl
  stormbreak up --failure-rate 0 --outage 10s..20s
  stormbreak up --scenario cascade

Then, from another terminal: curl 'localhost:8000/trigger?count=10'")]
pub(crate) struct Args {
    #[command(flatten)]
    pair: Pair,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    args.pair.check().map_err(bad_input)?;
    args.pair.run()
}
