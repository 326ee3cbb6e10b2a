//! `stormbreak sim`.

use anyhow::Context;
use stormbreak_sim::{MOST_RUNS, check_lanes, compare};

use crate::args::{ComparisonArgs, Plan};
use crate::exit::bad_input;
use crate::publish::Publisher;

/// Compare retry modes in virtual time
///
/// The figures are means over the runs, and the pictures show the first run. Results go to
/// DIR/sim/NAME/.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak sim metastable --runs 20
  stormbreak sim metastable --modes none,full-jitter --set clients.web.rate=90
  stormbreak sim metastable --runs 20 --require 'token-bucket.recovered==true'")]
pub(crate) struct Args {
    /// Built-in names (see `stormbreak scenarios`) or scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,

    /// Run each mode on this many seeds, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_RUNS)))]
    runs: u32,

    #[command(flatten)]
    common: ComparisonArgs,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let plans = args.common.plans(&args.scenarios)?;
    for Plan { scenario, lanes } in &plans {
        let checked = check_lanes(lanes).map_err(bad_input);
        checked.context(scenario.name.clone())?;
    }
    let mut publisher = Publisher::new(args.common.json, &args.common.require.requirements);
    let folders = publisher.prepare(&plans, &args.common.out.join("sim"))?;
    for (Plan { scenario, lanes }, folder) in plans.iter().zip(folders) {
        let results = compare(scenario, lanes, args.common.seed, args.runs).map_err(bad_input);
        publisher.publish(&results.context(scenario.name.clone())?, folder)?;
    }
    publisher.finish()
}
