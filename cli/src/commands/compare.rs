//! `stormbreak compare`.

use std::sync::Arc;

use anyhow::Context;
use stormbreak_loadtest::live::{self, Comparison, Demand, LogFiles, Runner};
use stormbreak_report::Overview;
use stormbreak_report::folder::{Folder, file_name};

use crate::args::{ComparisonArgs, Plan};
use crate::console;
use crate::exit::bad_input;
use crate::publish::Publisher;

/// Compare retry modes over real HTTP
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak compare
  stormbreak compare metastable --modes none,full-jitter,token-bucket

Each scenario's summary, pictures, report and logs go to DIR/NAME/, and DIR/index.html leads to them.")]
pub(crate) struct Args {
    /// Built-in names or files
    #[arg(value_name = "SCENARIO", default_values = ["flaky", "herd", "stampede", "storm"])]
    scenarios: Vec<String>,

    #[command(flatten)]
    common: ComparisonArgs,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let plans = args.common.plans(&args.scenarios)?;
    let mut demands = Vec::new();
    for Plan { scenario, lanes } in &plans {
        for lane in lanes {
            let checked = live::check(lane, args.common.seed);
            let (demand, warnings) = checked
                .with_context(|| scenario.name.clone())
                .map_err(bad_input)?;
            demands.push(demand);
            for warning in warnings {
                console::note(format_args!("warning: {}: {warning}", scenario.name));
            }
        }
    }
    let mut publisher = Publisher::new(args.common.json, &args.common.require.requirements);
    let mut folders = publisher.prepare(&plans, &args.common.out)?.into_iter();
    let mut demands = demands.into_iter();
    let (mut runner, mut overview) = (Runner::new()?, Overview::default());
    for together in plans.chunk_by(|one, other| live::can_share(&one.scenario, &other.scenario)) {
        let mut folders: Vec<Folder> = folders.by_ref().take(together.len()).collect();
        let comparisons = (together.iter().zip(&mut folders))
            .map(|(plan, folder)| comparison(plan, &mut demands, args.common.seed, folder))
            .collect::<anyhow::Result<Vec<_>>>()?;
        for ((plan, folder), results) in together.iter().zip(folders).zip(runner.run(&comparisons)?)
        {
            publisher.publish(&results, folder)?;
            overview.add(&plan.scenario, &results.summary);
        }
    }
    if !args.common.json {
        console::print(&overview)?;
    }
    match overview.write_index(&args.common.out)? {
        Some(index) => publisher.note(format_args!("\nAll the reports: {}", index.display())),
        None => {
            publisher.note("\nThe index.html in that folder is not ours, so it is left as it is.")
        }
    }
    publisher.finish()
}

/// Takes one of `demands` for each lane.
fn comparison(
    plan: &Plan,
    demands: impl Iterator<Item = Demand>,
    seed: u64,
    folder: &mut Folder,
) -> anyhow::Result<Arc<Comparison>> {
    let mut lanes = Vec::new();
    for (lane, demand) in plan.lanes.iter().zip(demands) {
        let mut log =
            |agent| folder.reserve(&format!("logs/{}.{agent}.jsonl", file_name(&lane.name)));
        let files = LogFiles {
            agent_a: log("agent_a")?,
            agent_b: log("agent_b")?,
        };
        lanes.push((lane.clone(), demand, files));
    }
    Ok(Arc::new(Comparison {
        scenario: plan.scenario.clone(),
        lanes,
        seed,
    }))
}
