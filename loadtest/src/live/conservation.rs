//! Work is conserved in random scenarios, over real sockets. Nothing here depends on how fast the
//! machine is.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use stormbreak_scenario::{Arrivals, NamedMode, Scenario};

use super::rig::{self, Logged, micros};

const DEADLINE_US: i64 = 400_000;
/// Far above any delay of a busy machine, and far below the longest service time.
const SLACK_US: i64 = 20_000_000;

const SHIELDS: [&str; 3] = ["none", "none", "adaptive"];

fn modes() -> Vec<String> {
    let library = stormbreak::Mode::ALL
        .iter()
        .copied()
        .map(NamedMode::Library);
    library
        .chain([NamedMode::Cooperative, NamedMode::Dirb])
        .map(|mode| mode.to_string())
        .collect()
}

/// `hedged` would still be learning its delay when so short a run ends.
const EAGER: &str = "eager";

fn eager() -> Value {
    json!([{"name": EAGER, "policy": {"mode": "istio-budget", "hedge": {"after": "5ms"}}}])
}

prop_compose! {
    fn scenario()(
        workers in prop::option::of(1..4_u32),
        queue in prop::option::of(0..10_u32),
        mean in select(&["0s", "2ms", "30ms", "1h"]),
        failure_rate in select(&[0.0, 0.4, 1.0]),
        abandoned in select(&["serve", "drop"]),
        (order, shield) in (select(&["fifo", "lifo", "fresh-first"]), select(&SHIELDS)),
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
                "abandoned": abandoned, "order": order, "shield": {"kind": shield},
            },
            "faults": [{"from": "50ms", "to": "120ms", "failure_rate": 1}],
            "clients": [
                {"rate": rate, "instances": instances, "spikes": [{"from": "0s", "to": "50ms", "times": 3}]},
                {"bursts": {"count": 2, "size": size, "every": "80ms"}, "mode": pinned},
            ],
            "shared_policy": shared_policy,
            "modes": eager(),
            "policy": {
                "max_attempts": max_attempts, "base": base, "cap": "200ms",
                "attempt_timeout": attempt_timeout, "deadline": format!("{DEADLINE_US}us"),
            },
        });
        rig::scenario(&file.to_string())
    }
}

const SERVICES: usize = 4;

prop_compose! {
    /// The service at `index`, which calls the next and perhaps a later one too.
    fn service(index: usize)(
        workers in prop::option::of(1..4_u32),
        queue in prop::option::of(0..6_u32),
        mean in select(&["0s", "0s", "2ms", "20ms", "1h"]),
        failure_rate in select(&[0.0, 0.0, 0.3]),
        abandoned in select(&["serve", "drop"]),
        (waiting, shield) in (select(&["hold", "release"]), select(&SHIELDS)),
        (parallel, optional, instances, times) in (any::<bool>(), any::<bool>(), 1..3_u32, 1..3_u32),
        limit in prop::option::weighted(0.2, 5..50_u32),
        (other, share) in (index + 1..SERVICES + 1, select(&[0.5, 1.0])),
        attempt_timeout in select(&["15ms", "100ms", "none"]),
        pinned in prop::option::weighted(0.3, select(modes())),
    ) -> Value {
        let calls = [
            (index + 1, json!({"policy": {"attempt_timeout": attempt_timeout}, "mode": pinned})),
            (other, json!({"times": times, "share": share, "optional": optional})),
        ];
        let calls = calls.into_iter().filter(|(to, _)| *to < SERVICES).map(|(to, mut call)| {
            call["to"] = format!("s{to}").into();
            call
        });
        // Nothing would get past a first service that hangs.
        let mean = if index == 0 { "1ms" } else { mean };
        json!({
            "name": format!("s{index}"), "calls": calls.collect::<Value>(),
            "workers": workers, "queue": workers.and(queue), "failure_rate": failure_rate,
            "service_time": {"kind": "exponential", "mean": mean},
            "abandoned": abandoned, "waiting": waiting, "parallel": parallel, "instances": instances,
            "shield": {"kind": shield},
            "rate_limit": limit.map(|it| json!({"per_second": it, "retry_after": "30ms"})),
        })
    }
}

prop_compose! {
    fn graph()(
        services in (0..SERVICES).map(service).collect::<Vec<_>>(),
        struck in prop::array::uniform3(0..SERVICES),
        attempt_timeout in select(&["30ms", "150ms"]),
    ) -> Scenario {
        let [failing, late, short] = struck.map(|index| format!("s{index}"));
        let file = json!({
            "duration": "200ms",
            "services": services,
            "modes": eager(),
            "faults": [
                {"service": failing, "from": "50ms", "to": "120ms", "failure_rate": 1},
                {"service": late, "from": "100ms", "to": "250ms", "delay": "40ms"},
                {"service": short, "from": "20ms", "to": "90ms", "workers": 1},
            ],
            "clients": [
                {"name": "web", "to": "s0", "curve": [{"at": "0s", "rate": 60}, {"at": "100ms", "rate": 20}]},
                {"name": "batch", "to": "s1", "bursts": {"size": 3}},
            ],
            "policy": {
                "max_attempts": 2, "base": "10ms", "cap": "50ms",
                "attempt_timeout": attempt_timeout, "deadline": format!("{DEADLINE_US}us"),
            },
        });
        rig::scenario(&file.to_string())
    }
}

/// The attempt numbers of each call.
fn by_call(lines: &[&Value]) -> BTreeMap<String, Vec<u64>> {
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for line in lines {
        let numbers = calls.entry(line["call"].to_string()).or_default();
        numbers.push(line["attempt"].as_u64().unwrap());
        numbers.sort_unstable();
    }
    calls
}

fn check(scenario: &Scenario, seed: u64, logged: &Logged) -> Result<(), TestCaseError> {
    let calls = logged.lines("call");
    let is_a_clients =
        |call: &&&Value| scenario.clients.iter().any(|it| call["client"] == *it.name);
    let due = Arrivals::new(&scenario.topology(), seed).count();
    prop_assert_eq!(calls.iter().filter(is_a_clients).count(), due);
    let ids: BTreeSet<_> = calls.iter().map(|call| call["call"].to_string()).collect();
    prop_assert_eq!(calls.len(), ids.len(), "no call ends twice");

    let ends = logged.lines("attempt");
    let sent = by_call(&ends);
    let received = by_call(&logged.lines("request"));
    prop_assert!(sent.keys().all(|id| ids.contains(id)), "every call ends");
    prop_assert!(received.keys().all(|id| sent.contains_key(id)));
    for call in &calls {
        let (id, attempts) = (call["call"].to_string(), call["attempts"].as_u64().unwrap());
        prop_assert!(attempts <= scenario.policy.max_attempts.into(), "{call}");
        let took = micros(&call["timestamp"]) - micros(&call["start"]);
        prop_assert!(took <= DEADLINE_US + SLACK_US, "{call}");
        prop_assert_ne!(&call["outcome"], "local");
        let numbers = sent.get(&id).cloned().unwrap_or_default();
        prop_assert_eq!(&numbers, &(1..=attempts).collect::<Vec<_>>());
        // An attempt can time out before it arrives, but none arrives twice or unsent.
        let arrived = received.get(&id).cloned().unwrap_or_default();
        prop_assert!(arrived.is_sorted_by(|a, b| a < b));
        prop_assert!(arrived.iter().all(|number| numbers.contains(number)));
        let ended = |outcome: &str| -> Vec<u64> {
            let own = ends.iter().filter(|it| it["call"] == call["call"]);
            (own.filter(|it| it["outcome"] == outcome))
                .map(|it| it["attempt"].as_u64().unwrap())
                .collect()
        };
        let (won, succeeded) = (ended("success"), call["outcome"] == "success");
        prop_assert_eq!(won.len(), usize::from(succeeded), "{}", call);
        prop_assert!(won.iter().all(|number| arrived.contains(number)));
        let is_lost = call["outcome"] == "failure" && call["stop"] != "not_retryable";
        prop_assert!(!is_lost || ended("cancelled").is_empty(), "{call}");
    }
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
        for logged in rig::run(&scenario, &[modes(), vec![EAGER.to_owned()]].concat(), seed) {
            check(&scenario, seed, &logged)?;
        }
    }

    #[test]
    fn so_does_every_call_on_every_hop_of_a_graph_and_it_leaves_no_worker(
        scenario in graph(),
        seed in any::<u64>(),
    ) {
        let modes = ["immediate", "istio-budget", "adaptive", "circuit-breaker", "bulkhead", "cooperative", EAGER];
        for logged in rig::run(&scenario, &modes, seed) {
            check(&scenario, seed, &logged)?;
        }
    }
}
