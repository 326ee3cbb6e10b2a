//! Work is conserved in random scenarios, over real sockets. Nothing here depends on how fast the
//! machine is.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use stormbreak_measure::line::Timestamp;
use stormbreak_scenario::{Arrivals, Lane, NamedMode};

use super::*;

const DEADLINE_US: i64 = 400_000;
/// Far above any delay of a busy machine, and far below the longest service time.
const SLACK_US: i64 = 20_000_000;

fn modes() -> Vec<String> {
    let library = stormbreak::Mode::ALL
        .iter()
        .copied()
        .map(NamedMode::Library);
    library
        .chain([NamedMode::Dirb])
        .map(|mode| mode.to_string())
        .collect()
}

prop_compose! {
    fn scenario()(
        workers in prop::option::of(1..4_u32),
        queue in prop::option::of(0..10_u32),
        mean in select(&["0s", "2ms", "30ms", "1h"]),
        failure_rate in select(&[0.0, 0.4, 1.0]),
        abandoned in select(&["serve", "drop"]),
        order in select(&["fifo", "lifo", "fresh-first"]),
        (rate, instances, size) in (10..80_u32, 1..4_u32, 1..8_u32),
        pinned in prop::option::of(select(modes())),
        shared_policy in any::<bool>(),
        max_attempts in 1..5_u32,
        base in select(&["0s", "20ms", "100ms"]),
        attempt_timeout in prop::option::of(select(&["10ms", "100ms"])),
    ) -> Scenario {
        let file = json!({
            "duration": "200ms",
            "backend": {
                "workers": workers, "queue": workers.and(queue), "failure_rate": failure_rate,
                "service_time": {"kind": "exponential", "mean": mean},
                "abandoned": abandoned, "order": order,
            },
            "faults": [{"from": "50ms", "to": "120ms", "failure_rate": 1}],
            "clients": [
                {"rate": rate, "instances": instances, "spikes": [{"from": "0s", "to": "50ms", "times": 3}]},
                {"bursts": {"count": 2, "size": size, "every": "80ms"}, "mode": pinned},
            ],
            "shared_policy": shared_policy,
            "policy": {
                "max_attempts": max_attempts, "base": base, "cap": "200ms",
                "attempt_timeout": attempt_timeout, "deadline": format!("{DEADLINE_US}us"),
            },
        });
        stormbreak_scenario::parse(&file.to_string(), "random", &[]).unwrap()
    }
}

fn lines(path: &Path, event: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["event"] == event).collect()
}

fn micros(timestamp: &Value) -> i64 {
    timestamp
        .as_str()
        .unwrap()
        .parse::<Timestamp>()
        .unwrap()
        .as_micros()
}

/// The attempt numbers of each call.
fn by_call(lines: &[Value]) -> BTreeMap<String, Vec<u64>> {
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for line in lines {
        let numbers = calls.entry(line["call"].to_string()).or_default();
        numbers.push(line["attempt"].as_u64().unwrap());
        numbers.sort_unstable();
    }
    calls
}

fn check(comparison: &Comparison, files: &LogFiles) -> Result<(), TestCaseError> {
    let calls = lines(&files.agent_a, "call");
    let due = Arrivals::new(&comparison.scenario.topology(), comparison.seed).count();
    let mut ids: Vec<_> = calls.iter().map(|call| call["call"].as_str()).collect();
    ids.sort_unstable();
    ids.dedup();
    prop_assert_eq!((calls.len(), ids.len()), (due, due), "each call ends once");

    let sent = by_call(&lines(&files.agent_a, "attempt"));
    let received = by_call(&lines(&files.agent_b, "request"));
    prop_assert!(received.keys().all(|id| sent.contains_key(id)));
    for call in &calls {
        let (id, attempts) = (call["call"].to_string(), call["attempts"].as_u64().unwrap());
        prop_assert!(
            attempts <= comparison.scenario.policy.max_attempts.into(),
            "{call}"
        );
        let took = micros(&call["timestamp"]) - micros(&call["start"]);
        prop_assert!(took <= DEADLINE_US + SLACK_US, "{call}");
        prop_assert_ne!(&call["outcome"], "local");
        let numbers = sent.get(&id).cloned().unwrap_or_default();
        prop_assert_eq!(&numbers, &(1..=attempts).collect::<Vec<_>>());
        // An attempt can time out before it arrives, but none arrives twice or unsent.
        let arrived = received.get(&id).cloned().unwrap_or_default();
        prop_assert!(arrived.is_sorted_by(|a, b| a < b));
        prop_assert!(arrived.iter().all(|number| numbers.contains(number)));
        prop_assert!(call["outcome"] != "success" || arrived.last() == Some(&attempts));
    }
    let notes = lines(&files.agent_a, "note");
    prop_assert!(
        notes
            .iter()
            .all(|note| !note.to_string().contains(lane::LEFT_HELD))
    );
    Ok(())
}

proptest! {
    #![proptest_config(Config {
        cases: 8,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_call_ends_once_within_its_limits_and_leaves_no_permit(
        scenario in scenario(),
        seed in any::<u64>(),
    ) {
        let folder = tempfile::tempdir()?;
        let with_files = |lane: Lane| {
            let log = |agent| folder.path().join(format!("{}.{agent}", lane.name));
            let files = LogFiles { agent_a: log("a"), agent_b: log("b") };
            (lane, files)
        };
        let lanes = scenario.lanes(&modes(), None)?.into_iter().map(with_files).collect();
        let run = [Arc::new(Comparison { scenario, lanes, seed })];
        Runtime::new()?.block_on(run_lanes(&run, &Arc::new(Progress::new(&run)))).unwrap();
        for (_, files) in &run[0].lanes {
            check(&run[0], files)?;
        }
    }
}
