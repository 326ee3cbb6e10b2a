//! One scenario in several lanes, and the logs that hold its figures.

use std::path::PathBuf;

use anyhow::Context;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::Engine;
use stormbreak_scenario::{Lane, Scenario};

use super::demand::Demand;

/// Where one lane's agents write their logs.
#[derive(Clone, Debug)]
pub struct LogFiles {
    /// The caller's.
    pub agent_a: PathBuf,
    /// The backend's.
    pub agent_b: PathBuf,
}

/// One scenario to run.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// What to run.
    pub scenario: Scenario,
    /// The lanes to run it in, each with what [`check`](super::check) found that it needs.
    pub lanes: Vec<(Lane, Demand, LogFiles)>,
    /// The seed that all lanes share.
    pub seed: u64,
}

impl Comparison {
    /// Measures a finished run, from its logs.
    ///
    /// # Errors
    ///
    /// If they cannot be read, or the scenario started no call.
    pub fn results(&self) -> anyhow::Result<Results> {
        let files = self.lanes.iter().map(|(.., files)| files);
        let paths: Vec<_> = files
            .flat_map(|files| [&files.agent_a, &files.agent_b])
            .collect();
        let parsed =
            stormbreak_measure::parse::read(&paths).with_context(|| self.scenario.name.clone())?;
        let mut results = parsed.results;
        results.summary.engine = Engine::Live;
        Ok(results)
    }
}
