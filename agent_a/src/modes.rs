//! A standalone agent's lanes: one for every mode that it can run.

use std::sync::Arc;

use anyhow::Context;
use stormbreak_caller::{Caller, Lane, check_available, runnable_lanes};
use stormbreak_scenario::Scenario;
use tokio::time::Instant;

/// The most calls that one request starts in a mode.
pub const MAX_COUNT: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Modes {
    pub(crate) lanes: Vec<Arc<Lane>>,
    /// The lane of a request that names no mode.
    pub(crate) default: Arc<Lane>,
    scenario: Scenario,
}

impl Modes {
    pub(crate) fn open(
        caller: &Arc<Caller>,
        scenario: Scenario,
        default: &str,
    ) -> anyhow::Result<Self> {
        let lanes = (runnable_lanes(&scenario)?.iter())
            .map(|plan| Lane::open(caller, plan, Instant::now()))
            .collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Self {
            default: resolve(&lanes, &scenario, default)?,
            lanes,
            scenario,
        })
    }

    /// The lane of the mode `name`, however that is spelt.
    pub(crate) fn lane(&self, name: &str) -> anyhow::Result<Arc<Lane>> {
        named(&self.lanes, name).map_or_else(|| resolve(&self.lanes, &self.scenario, name), Ok)
    }
}

fn named(lanes: &[Arc<Lane>], name: &str) -> Option<Arc<Lane>> {
    lanes.iter().find(|lane| lane.name() == name).cloned()
}

/// The scenario knows a mode's other spellings, and what to say of a name that is none.
fn resolve(lanes: &[Arc<Lane>], scenario: &Scenario, name: &str) -> anyhow::Result<Arc<Lane>> {
    let plan = scenario.lane(name)?;
    check_available(&plan)?;
    named(lanes, &plan.name).with_context(|| format!("the mode `{}` is not open", plan.name))
}
