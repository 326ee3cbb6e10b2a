//! One scenario in several lanes, and the logs that hold its figures.

use std::path::PathBuf;
use std::sync::Arc;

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

/// A comparison, and the places of those of its lanes that are to run.
pub(super) type Part = (Arc<Comparison>, Vec<usize>);

impl Comparison {
    pub(super) fn whole(self: &Arc<Self>) -> Part {
        (self.clone(), (0..self.lanes.len()).collect())
    }

    /// The lanes whose figures are not sound, if there are any.
    pub(super) fn unsound(self: &Arc<Self>, results: &Results) -> Option<Part> {
        let is_unsound = |&index: &usize| {
            let mode = results.summary.mode(&self.lanes[index].0.name);
            mode.is_some_and(|mode| !mode.soundness.sound)
        };
        let lanes: Vec<usize> = (0..self.lanes.len()).filter(is_unsound).collect();
        (!lanes.is_empty()).then(|| (self.clone(), lanes))
    }

    /// Measures a finished run, from its logs.
    pub(super) fn results(&self) -> anyhow::Result<Results> {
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
