//! Flags that several commands share.

use std::path::PathBuf;

use anyhow::anyhow;
use stormbreak_interop::config;
use stormbreak_measure::require::Requirement;
use stormbreak_report::folder::file_name;
use stormbreak_scenario::{Lane, Scenario};

use crate::console;
use crate::exit::bad_input;
use crate::own_policies::{OwnPolicies, PolicyArgs};

// What to compare, where results go and what must hold.
// The scenarios themselves are each command's own argument.
#[derive(Debug, clap::Args)]
pub(crate) struct ComparisonArgs {
    /// Compare these modes in place of the scenario's own
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) modes: Vec<String>,

    #[command(flatten)]
    pub(crate) policies: PolicyArgs,

    /// Override a key of the scenario, as in clients.web.rate=400 (repeatable)
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub(crate) sets: Vec<String>,

    /// The seed of arrivals, service times and jitter
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,

    /// The folder to write results under
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub(crate) out: PathBuf,

    /// Print one line of JSON for each scenario, and nothing else
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) require: RequireArgs,
}

// What must hold.
#[derive(Debug, clap::Args)]
pub(crate) struct RequireArgs {
    /// Exit with 1 unless this holds in every run, as in 'mine.amplification<=1.5' (repeatable)
    #[arg(long = "require", value_name = "CONDITION")]
    pub(crate) requirements: Vec<Requirement>,
}

/// A scenario and the lanes to run it in.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) scenario: Scenario,
    pub(crate) lanes: Vec<Lane>,
}

/// Loads a scenario, and warns of settings in it that have no effect.
pub(crate) fn load_scenario(name: &str, sets: &[String]) -> anyhow::Result<Scenario> {
    let (scenario, notes) = config::load_scenario(name, sets)?;
    (notes.iter()).for_each(|note| console::note(format_args!("warning: {note}")));
    for idle in scenario.idle_settings() {
        console::note(format_args!("warning: {name}: {idle}"));
    }
    Ok(scenario)
}

impl ComparisonArgs {
    /// Loads every scenario, so that a mistake in the last is found before the first has run.
    pub(crate) fn plans(&self, scenarios: &[impl AsRef<str>]) -> anyhow::Result<Vec<Plan>> {
        let own_policies = OwnPolicies::load(&self.policies)?;
        let mut plans: Vec<Plan> = Vec::new();
        for name in scenarios {
            let scenario = load_scenario(name.as_ref(), &self.sets)?;
            let folder = |scenario: &Scenario| file_name(&scenario.name).to_lowercase();
            if plans
                .iter()
                .any(|plan| folder(&plan.scenario) == folder(&scenario))
            {
                return Err(bad_input(anyhow!(
                    "two scenarios are named `{}`, so one's results would replace the other's: \
                     give each its own `name`",
                    scenario.name
                )));
            }
            let lanes = scenario.lanes(&self.modes, own_policies.mode(&scenario)?.as_ref())?;
            plans.push(Plan { scenario, lanes });
        }
        Ok(plans)
    }
}
