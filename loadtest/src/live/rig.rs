//! Runs a scenario for a test, and reads its logs back.

use serde_json::Value;
use stormbreak_measure::line::Timestamp;

use super::*;

/// The lines of both logs of one lane.
pub(super) struct Logged(Vec<Value>);

impl Logged {
    pub(super) fn lines(&self, event: &str) -> Vec<&Value> {
        (self.0.iter().filter(|line| line["event"] == event)).collect()
    }

    /// Those about calls to `service`.
    pub(super) fn to(&self, service: &str, event: &str) -> Vec<&Value> {
        let mut lines = self.lines(event);
        lines.retain(|line| line["hop"][1] == service);
        lines
    }
}

pub(super) fn scenario(file: &str) -> Scenario {
    stormbreak_scenario::parse(file, "test", &[]).unwrap()
}

pub(super) fn micros(timestamp: &Value) -> i64 {
    let timestamp: Timestamp = timestamp.as_str().unwrap().parse().unwrap();
    timestamp.as_micros()
}

/// Runs each of `modes`, and checks that none has left anything held.
pub(super) fn run(scenario: &Scenario, modes: &[impl ToString], seed: u64) -> Vec<Logged> {
    let folder = tempfile::tempdir().unwrap();
    let with_files = |lane: Lane| {
        let log = |agent| folder.path().join(format!("{}.{agent}", lane.name));
        let (agent_a, agent_b) = (log("a"), log("b"));
        let demand = Demand::of(&lane, seed).unwrap();
        (lane, demand, LogFiles { agent_a, agent_b })
    };
    let modes: Vec<_> = modes.iter().map(ToString::to_string).collect();
    let lanes = scenario.lanes(&modes, None).unwrap();
    let run = Arc::new(Comparison {
        scenario: scenario.clone(),
        lanes: lanes.into_iter().map(with_files).collect(),
        seed,
    });
    let round = [run.whole()];
    let (runtime, progress) = (Runtime::new().unwrap(), Arc::new(Progress::new(&round)));
    runtime
        .block_on(run_lanes(&round, run.lanes.len(), &progress))
        .unwrap();
    let read = |(.., files): &(Lane, Demand, LogFiles)| {
        let logs = [&files.agent_a, &files.agent_b].map(|it| std::fs::read_to_string(it).unwrap());
        assert!(!logs[0].contains(lane::LEFT_HELD));
        let lines = logs.iter().flat_map(|log| log.lines());
        Logged(lines.map(|it| serde_json::from_str(it).unwrap()).collect())
    };
    run.lanes.iter().map(read).collect()
}
