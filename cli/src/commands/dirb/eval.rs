//! `stormbreak dirb eval`.

use std::path::PathBuf;

use stormbreak_dirb_lab::eval::{Suite, evaluate};

use super::args::RunArgs;
use crate::exit::bad_input;
use crate::publish::{Answer, open_folder};

/// Compare a model with no budget, static budgets and a simple rule, in the simulator
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak dirb eval
  stormbreak dirb eval metastable partial --model runs/mine --runs 5
  stormbreak dirb eval --random 100 --runs 2")]
pub(super) struct Args {
    #[command(flatten)]
    runs: RunArgs,

    /// Use this many new random incidents, of the kind that training draws
    #[arg(long, value_name = "N", conflicts_with = "scenarios")]
    random: Option<u32>,

    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = "results/dirb/eval")]
    out: PathBuf,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let (model, seeds, scenarios) = args.runs.load()?;
    let suites = match args.random {
        Some(count) => vec![Suite::random(count, &seeds).map_err(bad_input)?],
        None if scenarios.is_empty() => Suite::standard()?,
        None => vec![Suite::chosen(scenarios).map_err(bad_input)?],
    };
    let folder = open_folder(&args.out)?;
    // A simulation fails only when its scenario asks for too much.
    let evaluation = evaluate(&model, &suites, &seeds).map_err(bad_input)?;
    let answer = Answer {
        text: &evaluation,
        json: &serde_json::to_value(&evaluation)?,
        file: "eval.json",
        pictures: evaluation.pictures(),
    };
    args.runs.publish(answer, folder)
}
