//! What is called stable must heal.

use std::time::Duration;

use rayon::prelude::*;
use stormbreak_scenario::{Fault, Lane, Load};
use stormbreak_stability::scenario::{Assessment, Verdict};

use crate::scenario::{assess, has_note};

/// A tenth of `metastable`, which is quick to simulate for hours.
const SMALL: [&str; 4] = [
    "backend.service_time.mean=500ms",
    "backend.queue=null",
    "clients.web.rate=20",
    "policy.deadline=none",
];

#[test]
fn a_stall_passes_the_timeout_however_long_that_is() {
    for timeout in ["policy.attempt_timeout=60s", "policy.attempt_timeout=4m"] {
        let sets = [&SMALL[..], &[timeout]].concat();
        let mode = assess("metastable", "full-jitter", &sets);
        assert_eq!(mode.finding.verdict, Verdict::Vulnerable, "{timeout}");
        let safe = mode.finding.safe_rate.unwrap();
        assert!((7.0..10.5).contains(&safe), "{safe} is not near 30 / 3");
        assert!(mode.horizon_s > 300 && mode.finding.tipping_stall_s >= Some(55.0));
    }
}

#[test]
fn a_long_queue_has_time_to_drain() {
    let sets = [&SMALL[..], &["backend.queue=10000"]].concat();
    let mode = assess("metastable", "none", &sets);
    assert_eq!(mode.finding.verdict, Verdict::Stable);
    assert!(mode.horizon_s >= 1000);
}

#[test]
fn a_search_that_is_cut_short_does_not_say_stable() {
    let slow = [
        "backend={workers: 1, service_time: {kind: constant, value: 1s}}",
        "clients.web.rate=0.5",
        "policy={max_attempts: 3, attempt_timeout: 10h, deadline: none}",
    ];
    let mode = assess("metastable", "full-jitter", &slow);
    assert_eq!(mode.finding.verdict, Verdict::Undecided);
    assert!(has_note(&mode, "cut the stall short") && mode.finding.safe_rate.is_none());
}

#[test]
fn a_backend_that_never_answers_in_time_is_not_stable() {
    let late = [
        "backend.service_time={kind: constant, value: 2s}",
        "clients.web.rate=1",
    ];
    for sets in [&late[..], &["backend.failure_rate=1"]] {
        let mode = assess("metastable", "none", sets);
        assert_eq!(mode.finding.verdict, Verdict::Overloaded, "{sets:?}");
        assert!(has_note(&mode, "no call of `web` succeeds"));
    }
}

#[test]
fn a_gate_that_only_an_outage_trips_is_found() {
    // With no timeout a stall fails no attempt, so only errors open this breaker.
    let sets = [
        "policy={max_attempts: 1, attempt_timeout: none, deadline: none}",
        "modes=[{name: slow, policy: {gate: {kind: breaker, open_for: 1h}}}]",
    ];
    for backend in ["backend.queue=null", "backend={}"] {
        let sets = [&SMALL[..], &sets, &[backend]].concat();
        let verdict = |mode| assess("metastable", mode, &sets).finding.verdict;
        assert_eq!(verdict("slow"), Verdict::Vulnerable, "{backend}");
        assert_eq!(verdict("circuit-breaker"), Verdict::Stable, "{backend}");
    }
}

#[test]
fn a_gate_that_sees_few_calls_meets_an_outage_long_enough_to_trip_it() {
    let slow = "modes=[{name: slow, policy: {max_attempts: 1, gate: {kind: breaker, open_for: 1h, failure_rate: 0.9}}}]";
    let quiet = "clients=[{name: web, rate: 20}, {name: pay, rate: 1, mode: slow}]";
    for (mode, own) in [("slow", "clients.web.instances=50"), ("none", quiet)] {
        for backend in ["backend.queue=20", "backend={failure_rate: 15%}"] {
            let sets = [&SMALL[..], &[slow, own, backend]].concat();
            let verdict = assess("metastable", mode, &sets).finding.verdict;
            assert_eq!(verdict, Verdict::Vulnerable, "{own} {backend}");
        }
    }
}

#[test]
fn a_bulkhead_too_small_for_the_load_is_not_stable_where_no_queue_forms() {
    let sets = ["backend={service_time: {kind: constant, value: 500ms}}"];
    let mode = assess("metastable", "bulkhead", &sets);
    assert_eq!(mode.finding.verdict, Verdict::Overloaded);
}

/// Whether `sim` finds that the lane stays down after `fault` at `service`, under its steady load.
fn stays_down(lane: &Lane, service: usize, fault: &Fault, horizon: Duration, seed: u64) -> bool {
    let mut lane = lane.clone();
    lane.topology.duration = fault.to + 2 * horizon;
    (lane.topology.services.iter_mut()).for_each(|it| it.faults.clear());
    lane.topology.services[service].faults.push(fault.clone());
    let run = stormbreak_sim::run(&lane, seed).expect("a run");
    // `recovered` is null where calls fail even in calm, so the ends are compared too.
    let success = |from: Duration| {
        let timeline = &run.series.timeline;
        let slices = |time: Duration| (time.as_nanos() / u128::from(timeline.width())) as usize;
        let span = timeline
            .as_slice()
            .iter()
            .skip(slices(from))
            .take(slices(fault.from));
        let (good, all) = span.fold((0, 0), |sum, it| {
            (sum.0 + it.calls_succeeded, sum.1 + it.calls())
        });
        good as f64 / all as f64
    };
    run.summary.recovered == Some(false)
        || success(lane.topology.duration - fault.from) < 0.7 * success(Duration::ZERO)
}

/// `STABILITY_SEEDS=500` tries more of them.
#[test]
fn what_is_called_stable_recovers_from_each_shock_in_a_plain_run() {
    let count = std::env::var("STABILITY_SEEDS").map_or(24, |it| it.parse().expect("a count"));
    let modes = ["full-jitter", "token-bucket", "adaptive", "circuit-breaker"];
    let is_steady = |load: &Load| match load {
        Load::Poisson { spikes, .. } => spikes.is_empty(),
        other => matches!(other, Load::Loop { .. }),
    };
    // The work grows with capacity and with the time that a call may take, so both are bounded.
    let suits = |(_, scenario): &(u64, stormbreak_scenario::Scenario)| {
        let topology = scenario.topology();
        let requests: f64 = topology.calls_by_hop(Load::peak_rate).iter().sum();
        let most = (topology.capacities().into_iter().flatten()).fold(requests, f64::max);
        let longest = scenario.policy.deadline.unwrap_or_default().as_secs_f64();
        topology.loads.iter().all(is_steady)
            && most * longest.max(60.0) * (topology.services.len() as f64) < 5_000.0
    };
    let generated = (0..).map(|seed| (seed, stormbreak_sim::generate(seed)));
    let scenarios: Vec<_> = generated.filter(suits).take(count).collect();
    let check = |(seed, scenario): &(u64, stormbreak_scenario::Scenario)| {
        let lane = scenario.lane(modes[*seed as usize % modes.len()]).unwrap();
        let whole = Assessment::of(scenario, std::slice::from_ref(&lane), 1).unwrap();
        let mode = &whole.modes[0];
        if mode.finding.verdict != Verdict::Stable {
            return None;
        }
        let horizon = Duration::from_secs(mode.horizon_s.into());
        let (from, to) = (horizon / 5, horizon / 5 + horizon / 30);
        let stall = Fault {
            from,
            to,
            workers: Some(0),
            ..Fault::default()
        };
        let shocks = [
            stall,
            Fault::failing(from, 2 * from, 1.0),
            Fault::slow(from, to, 5.0),
        ];
        let services = 0..lane.topology.services.len();
        let mut tries = services.flat_map(|service| shocks.iter().map(move |it| (service, it)));
        // A budget that everyday failures drain ends lower than it began, with no shock at all.
        let stuck = tries.find(|&(service, shock)| {
            let no_shock = Fault::slow(shock.from, shock.to, 1.0);
            let is_down = |fault| stays_down(&lane, service, fault, horizon, 100 + seed);
            is_down(shock) && !is_down(&no_shock)
        });
        Some(stuck.map(|it| {
            format!(
                "{it:?} under {} in {}",
                lane.name,
                serde_json::json!(scenario)
            )
        }))
    };
    let stable: Vec<_> = scenarios.par_iter().filter_map(check).collect();
    assert!(
        stable.len() >= count / 3,
        "only {} are stable",
        stable.len()
    );
    let stuck: Vec<String> = stable.into_iter().flatten().collect();
    assert!(stuck.is_empty(), "{}", stuck.join("\n"));
}
