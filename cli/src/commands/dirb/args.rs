//! Flags that several of `dirb`'s commands share.

use std::path::PathBuf;
use std::sync::Arc;

use stormbreak_dirb::Model;
use stormbreak_dirb_lab::{FreshSeeds, load_model};
use stormbreak_report::folder::Folder;
use stormbreak_scenario::{Scenario, load};

use crate::exit::bad_input;
use crate::publish::{Answer, Publisher};

// Which model to use.
#[derive(Debug, clap::Args)]
pub(super) struct ModelArg {
    /// A model file, or a training run's folder [default: the shipped model]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
}

impl ModelArg {
    pub(super) fn load(&self) -> anyhow::Result<Arc<Model>> {
        load_model(self.model.as_deref()).map_err(bad_input)
    }
}

// A model, and the simulated runs that it is studied on.
#[derive(Debug, clap::Args)]
pub(super) struct RunArgs {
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

    #[command(flatten)]
    model: ModelArg,
}

impl RunArgs {
    pub(super) fn load(&self) -> anyhow::Result<(Arc<Model>, FreshSeeds, Vec<Scenario>)> {
        let model = self.model.load()?;
        let seeds = FreshSeeds::new(self.seed, self.runs).map_err(bad_input)?;
        let scenarios = self.scenarios.iter().map(|name| load(name, &self.sets));
        Ok((model, seeds, scenarios.collect::<Result<_, _>>()?))
    }

    pub(super) fn publish(&self, answer: Answer, folder: Folder) -> anyhow::Result<()> {
        let publisher = Publisher::new(self.json, &[]);
        let path = publisher.answer(answer, folder)?;
        publisher.note(format_args!("\nFigures and pictures: {}", path.display()));
        Ok(())
    }
}
