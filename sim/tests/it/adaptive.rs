//! What the `adaptive` mode is documented to reach.

use stormbreak::Mode;
use stormbreak_measure::summary::ModeSummary;

use crate::{changed, means};

fn adaptive(name: &str) -> ModeSummary {
    means(&changed(name, &[]), "adaptive", 10)
}

#[test]
fn it_completes_calls_where_other_modes_fail() {
    let any = f64::INFINITY;
    for (name, success, amplification, recovery) in [
        ("herd", 0.99, 2.2, None),
        ("outage", 0.99, 1.1, None),
        ("metastable", 0.93, 1.1, Some(2.0)),
        ("spike", 0.92, any, None),
        ("fleet", 0.85, any, Some(any)),
        ("hot-partial", 0.90, any, None),
        ("switchback", 0.96, any, None),
        ("neighbour", 0.70, any, Some(any)),
    ] {
        let got = adaptive(name);
        assert!(got.success_rate.unwrap() >= success, "{name}: {got:?}");
        assert!(
            got.amplification.unwrap() <= amplification,
            "{name}: {got:?}"
        );
        let recovers = |within| got.recovered == Some(true) && got.recovery_s.unwrap() <= within;
        assert!(recovery.is_none_or(recovers), "{name}: {got:?}");
    }
}

#[test]
fn it_releases_a_herd_more_gently_than_full_jitter() {
    let jitter = means(&changed("herd", &[]), "full-jitter", 10);
    let [gated, jitter] = [adaptive("herd"), jitter].map(|it| it.peak_retries_100ms.unwrap());
    assert!(gated <= jitter, "{gated} against {jitter}");
}

#[test]
fn it_costs_a_healthy_backend_nothing() {
    let (gated, plain) = (
        adaptive("healthy"),
        means(&changed("healthy", &[]), "none", 10),
    );
    assert_eq!(gated.success_rate, Some(1.0));
    assert!(gated.latency_ms.p99.unwrap() <= plain.latency_ms.p99.unwrap() * 1.05);
}

#[test]
fn it_is_level_with_the_best_mode_on_the_other_built_ins() {
    let dirb = [
        "dirb-partial",
        "dirb-spike",
        "dirb-compound",
        "dirb-switchback",
    ];
    for name in ["flaky", "stampede", "storm", "partial", "slow-tail"]
        .into_iter()
        .chain(dirb)
    {
        let (scenario, runs) = (
            changed(name, &[]),
            if dirb.contains(&name) { 1 } else { 10 },
        );
        let success = |mode: &Mode| means(&scenario, mode.as_str(), runs).success_rate.unwrap();
        // Their backend has 16 workers, so the bulkhead's 20 slots are close to the ideal limit.
        let is_rival = |mode: &&Mode| **mode != Mode::Bulkhead || !dirb.contains(&name);
        let rivals = Mode::ALL.iter().filter(is_rival);
        let best = rivals.map(success).fold(0.0, f64::max);
        assert!(success(&Mode::Adaptive) >= best - 0.01, "{name}");
    }
}
