//! The scenarios that an evaluation runs.

use std::time::Duration;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use stormbreak_scenario::random::Generator;
use stormbreak_scenario::{Scenario, builtin};

use crate::{FreshSeeds, incidents};

const MAIN: [&str; 5] = [
    "metastable",
    "spike",
    "partial",
    "hot-partial",
    "switchback",
];
const PUBLISHED: [&str; 4] = [
    "dirb-partial",
    "dirb-spike",
    "dirb-compound",
    "dirb-switchback",
];
const MOST_RANDOM: u32 = 1000;

/// Scenarios that one static setting has to cover together.
#[derive(Debug, Clone)]
pub struct Suite {
    pub(super) name: &'static str,
    pub(super) scenarios: Vec<Scenario>,
    /// Whether every run starts with its budget closed.
    pub(super) closed: bool,
    /// Whether each scenario deserves a table and a picture.
    pub(super) itemised: bool,
}

impl Suite {
    fn new(name: &'static str, scenarios: Vec<Scenario>) -> Self {
        Self {
            name,
            scenarios,
            closed: false,
            itemised: true,
        }
    }

    /// The five built-in scenarios that the controller is chiefly judged on.
    pub fn main_scenarios() -> Result<Vec<Scenario>> {
        builtins(&MAIN)
    }

    /// Those five, the four that DIRB was published with, and a budget that has to be reopened.
    pub fn standard() -> Result<Vec<Self>> {
        let mut reopen = builtin("partial")?;
        reopen.name = "reopen".to_owned();
        reopen.about =
            "Three requests in ten fail from the start, and the budget starts closed.".to_owned();
        reopen
            .faults
            .iter_mut()
            .for_each(|fault| fault.from = Duration::ZERO);
        Ok(vec![
            Self::new("main", builtins(&MAIN)?),
            Self::new("published", builtins(&PUBLISHED)?),
            Self {
                closed: true,
                ..Self::new("reopen", vec![reopen])
            },
        ])
    }

    /// A user's own choice.
    pub fn chosen(scenarios: Vec<Scenario>) -> Result<Self> {
        for (index, scenario) in scenarios.iter().enumerate() {
            let name = &scenario.name;
            ensure!(
                scenarios[..index].iter().all(|other| other.name != *name),
                "two scenarios are named `{name}`"
            );
            crate::episode::check(scenario)?;
        }
        Ok(Self::new("chosen", scenarios))
    }

    /// New incidents of the kind that training draws.
    pub fn random(count: u32, seeds: &FreshSeeds) -> Result<Self> {
        ensure!(
            (1..=MOST_RANDOM).contains(&count),
            "--random must be from 1 to {MOST_RANDOM}, not {count}"
        );
        let mut random = Generator::seed_from_u64(seeds.first());
        let draw = |number| Scenario {
            name: format!("random-{number}"),
            ..incidents::draw(&mut random)
        };
        Ok(Self {
            itemised: false,
            ..Self::new("random", (1..=count).map(draw).collect())
        })
    }
}

fn builtins(names: &[&str]) -> Result<Vec<Scenario>> {
    names.iter().map(|name| Ok(builtin(name)?)).collect()
}
