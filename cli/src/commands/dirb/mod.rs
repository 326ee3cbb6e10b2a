//! `stormbreak dirb`.

mod control;
mod eval;
mod explain;
mod train;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use stormbreak_dirb::Model;
use stormbreak_dirb_lab::{FreshSeeds, load_model};
use stormbreak_report::folder::Folder;
use stormbreak_scenario::{Scenario, load};

use crate::console;
use crate::exit::bad_input;

/// Train, judge and run DIRB, a learned controller that retunes an Istio retry budget
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak dirb eval                             Set the shipped model beside static budgets
  stormbreak dirb control http://127.0.0.1:8000    Steer a running agent_a")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Train(train::Args),
    Eval(eval::Args),
    Explain(explain::Args),
    Control(control::Args),
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    match &args.command {
        Command::Train(args) => train::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Control(args) => control::run(args),
    }
}

// Which model to use.
#[derive(Debug, clap::Args)]
struct ModelArg {
    /// A model file, or a training run's folder [default: the shipped model]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
}

impl ModelArg {
    fn load(&self) -> anyhow::Result<Arc<Model>> {
        load_model(self.model.as_deref()).map_err(bad_input)
    }
}

// The simulated runs that a model is studied on.
#[derive(Debug, clap::Args)]
struct RunArgs {
    /// Built-in scenarios or scenario files, in place of the standard ones
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,

    /// Override a key of each SCENARIO, as in clients.web.rate=400 (repeatable)
    #[arg(long = "set", value_name = "KEY=VALUE", requires = "scenarios")]
    sets: Vec<String>,

    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1001)]
    seed: u64,

    /// How many seeds to run each scenario on
    #[arg(long, value_name = "N", default_value_t = 10)]
    runs: u32,

    /// Print the figures as one line of JSON, and nothing else
    #[arg(long)]
    json: bool,
}

impl RunArgs {
    fn seeds(&self) -> anyhow::Result<FreshSeeds> {
        FreshSeeds::new(self.seed, self.runs).map_err(bad_input)
    }

    fn scenarios(&self) -> anyhow::Result<Vec<Scenario>> {
        self.scenarios
            .iter()
            .map(|name| Ok(load(name, &self.sets)?))
            .collect()
    }

    fn show(&self, tables: impl Display, json: String) -> anyhow::Result<()> {
        if self.json {
            console::print(json)
        } else {
            console::print(tables)
        }
    }

    fn commit(&self, folder: Folder) -> anyhow::Result<()> {
        let path = folder.commit()?;
        if !self.json {
            console::note(format_args!("\nFigures and pictures: {}", path.display()));
        }
        Ok(())
    }
}
