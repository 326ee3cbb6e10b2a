//! `stormbreak dirb explain`.

use std::path::PathBuf;

use stormbreak_dirb_lab::Reward;
use stormbreak_dirb_lab::eval::Suite;
use stormbreak_dirb_lab::explain::explain;

use super::args::RunArgs;
use crate::exit::bad_input;
use crate::publish::{Answer, open_folder};

/// Show which features a model's decisions depend on
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak dirb explain
  stormbreak dirb explain switchback --model runs/mine --reward published")]
pub(super) struct Args {
    #[command(flatten)]
    runs: RunArgs,

    /// The reward to relate the features to: calls or published
    #[arg(long, value_name = "NAME", default_value_t = Reward::Calls)]
    reward: Reward,

    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = "results/dirb/explain")]
    out: PathBuf,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let (model, seeds, mut scenarios) = args.runs.load()?;
    if scenarios.is_empty() {
        scenarios = Suite::main_scenarios()?;
    }
    let folder = open_folder(&args.out)?;
    let explanation = explain(&model, &scenarios, &seeds, args.reward).map_err(bad_input)?;
    let answer = Answer {
        text: &explanation,
        json: &serde_json::to_value(&explanation)?,
        file: "explain.json",
        pictures: vec![("features.png".to_owned(), explanation.picture())],
    };
    args.runs.publish(answer, folder)
}
