//! Hedges and deferred retries: what they do to single calls, and what hedging is good for.

use stormbreak_measure::event::{Event, Outcome};
use stormbreak_measure::summary::ModeSummary;
use stormbreak_scenario::MILLISECOND;

use crate::{changed, events, means, scenario};

const FIXED: &str =
    "modes: [{name: fixed, policy: {mode: full-jitter, max_attempts: 3, hedge: {after: 30ms}}}]";
const TAKES_100MS: &str = "service_time: {kind: constant, value: 100ms}";

/// The number, end in milliseconds and outcome of each attempt on `hop`.
fn attempts(events: &[Event], on: u32) -> Vec<(u32, u64, Outcome)> {
    let ended = |event: &Event| match *event {
        Event::AttemptEnded {
            at,
            hop,
            attempt,
            outcome,
            ..
        } if hop == on => Some((attempt, at / MILLISECOND, outcome)),
        _ => None,
    };
    events.iter().filter_map(ended).collect()
}

fn one_call(rest: &str) -> stormbreak_scenario::Scenario {
    scenario(&format!(
        "{{duration: 1s, clients: [{{bursts: {{size: 1}}}}], {FIXED}, {rest}}}"
    ))
}

#[test]
fn the_first_success_cancels_the_rest_which_are_load_but_no_failure() {
    let slow = one_call(&format!("backend: {{{TAKES_100MS}}}"));
    assert_eq!(
        attempts(&events(&slow, "fixed", 1), 0),
        [
            (1, 100, Outcome::Success),
            (2, 100, Outcome::Cancelled),
            (3, 100, Outcome::Cancelled)
        ]
    );
    let mode = means(&slow, "fixed", 1);
    assert_eq!((mode.success_rate, mode.attempts), (Some(1.0), Some(3.0)));
    assert_eq!(mode.retry_efficiency, Some(0.0));
    assert_eq!(mode.services[0].wasted_share, Some(2.0 / 3.0));

    let dropping = one_call(&format!("backend: {{{TAKES_100MS}, abandoned: drop}}"));
    let mode = means(&dropping, "fixed", 1);
    assert_eq!(mode.services[0].wasted_share, Some(0.0));
}

#[test]
fn an_early_failure_does_not_end_a_call_that_has_a_hedge_in_flight() {
    let fault = "faults: [{from: 0s, to: 110ms, failure_rate: 1}]";
    let failing = one_call(&format!("backend: {{{TAKES_100MS}}}, {fault}"));
    assert_eq!(
        attempts(&events(&failing, "fixed", 1), 0),
        [
            (1, 100, Outcome::Failure),
            (2, 130, Outcome::Success),
            (3, 130, Outcome::Cancelled)
        ]
    );
}

#[test]
fn each_hedge_has_a_timeout_of_its_own() {
    let hasty = one_call(&format!(
        "backend: {{{TAKES_100MS}}}, policy: {{attempt_timeout: 50ms}}"
    ));
    let timeouts = [(1, 50), (2, 80), (3, 110)].map(|(number, at)| (number, at, Outcome::Timeout));
    assert_eq!(attempts(&events(&hasty, "fixed", 1), 0), timeouts);
}

#[test]
fn the_hops_of_a_loser_are_cancelled_with_it_and_have_not_failed() {
    let chain = scenario(&format!(
        "{{duration: 1s, clients: [{{to: a, bursts: {{size: 1}}}}], {FIXED}, services: [
          {{name: a, abandoned: drop, calls: [{{to: b, mode: none}}]}}, {{name: b, {TAKES_100MS}}}]}}"
    ));
    let outcomes = [Outcome::Success, Outcome::Cancelled, Outcome::Cancelled];
    let below = attempts(&events(&chain, "fixed", 1), 1);
    assert_eq!(below, outcomes.map(|outcome| (1, 100, outcome)));
    let hop = &means(&chain, "fixed", 1).hops[1];
    assert_eq!((hop.calls, hop.success_rate), (Some(3.0), Some(1.0)));
}

#[test]
fn a_deferred_call_has_one_wait_and_only_if_a_retry_ends_it() {
    let limited = |refill: u32| {
        let budget = format!("{{kind: token-bucket, capacity: 5, refill_per_second: {refill}}}");
        let yaml = format!(
            "{{duration: 1s, clients: [{{bursts: {{size: 3}}}}],
              backend: {{rate_limit: {{per_second: 0.01}}}},
              policy: {{max_attempts: 5, base: 1s, cap: 1s, deadline: 1m}},
              modes: [{{name: poor, policy: {{mode: exponential, budget: {budget}}}}}]}}"
        );
        let wait = |event| match event {
            Event::Waited { duration, .. } => Some(duration / MILLISECOND),
            _ => None,
        };
        let events = events(&scenario(&yaml), "poor", 1);
        let is_retry = |it: &&Event| matches!(it, Event::Arrived { attempt: 2.., .. });
        let retries = events.iter().filter(is_retry).count();
        let waits: Vec<_> = events.into_iter().filter_map(wait).collect();
        assert_eq!(waits.len(), retries);
        waits
    };
    // The first retry empties the bucket, which takes over two rounds to pay for another.
    let waits = limited(2);
    assert!(waits.iter().any(|&wait| wait >= 2000), "{waits:?}");
    // Here nothing refills it, so both calls end while deferred.
    assert_eq!(limited(0), [1000]);
}

/// Each of the first five seeds by itself, so that no mean can hide a miss.
fn by_seed<const N: usize>(name: &str, sets: &[&str], modes: [&str; N]) -> Vec<[ModeSummary; N]> {
    let scenario = changed(name, sets);
    let run = |mode, seed| {
        stormbreak_sim::run(&scenario.lane(mode).expect("a known mode"), seed).expect("a run")
    };
    (1..=5)
        .map(|seed| modes.map(|mode| run(mode, seed).summary))
        .collect()
}

#[test]
fn it_cuts_the_far_tail_tenfold_for_at_most_six_percent_more_requests() {
    for [plain, hedged] in by_seed("long-tail", &[], ["token-bucket", "hedged"]) {
        let [before, after] = [&plain, &hedged].map(|it| it.latency_ms.p999.unwrap());
        assert!(after * 10.0 <= before, "{before} ms became {after} ms");
        let load = hedged.attempts.unwrap() / plain.attempts.unwrap();
        assert!(load <= 1.06, "{load}");
        assert_eq!(hedged.success_rate, Some(1.0));
    }
}

#[test]
fn it_shortens_the_p99_of_a_fan_out() {
    let runs = by_seed("fan-out", &[], ["token-bucket", "hedged"]);
    let total =
        |mode: usize| -> f64 { runs.iter().map(|it| it[mode].latency_ms.p99.unwrap()).sum() };
    assert!(
        total(1) < 0.9 * total(0),
        "{} became {}",
        total(0),
        total(1)
    );
}

#[test]
fn its_budget_lets_it_recover_from_an_overload() {
    let unpaid = "modes=[
        {name: p95, policy: {mode: hedged, budget: {kind: none}}},
        {name: fixed, policy: {mode: hedged, budget: {kind: none}, hedge: {after: 150ms}}}]";
    for modes in by_seed("metastable", &[unpaid], ["hedged", "p95", "fixed"]) {
        let recovered = modes.map(|it| it.recovered.unwrap());
        assert_eq!(recovered, [true, false, false]);
    }
}

/// Hedges that are sent from `from` to `to` seconds, over the calls that start then.
fn hedged_share(events: &[Event], from: u64, to: u64) -> f64 {
    let span = from * 1000 * MILLISECOND..to * 1000 * MILLISECOND;
    let (mut calls, mut later, mut retries) = (0.0, 0.0, 0.0);
    let mut now = 0;
    for event in events {
        match *event {
            Event::Arrived { at, attempt: 1, .. } if span.contains(&at) => calls += 1.0,
            Event::Arrived { at, .. } if span.contains(&at) => later += 1.0,
            Event::AttemptEnded { at, .. } => now = at,
            // A wait begins as an attempt ends, and a retry follows it.
            Event::Waited { duration, .. } if span.contains(&(now + duration)) => retries += 1.0,
            _ => {}
        }
    }
    (later - retries) / calls
}

#[test]
fn it_hedges_while_all_is_well_and_hardly_at_all_in_an_overload() {
    let metastable = changed("metastable", &[]);
    let fault = &metastable.faults[0];
    let [from, to] = [fault.from, fault.to].map(|at| at.as_secs());
    for seed in 1..=5 {
        let events = events(&metastable, "hedged", seed);
        let before = hedged_share(&events, 0, from);
        let during = hedged_share(&events, from + 2, to + 2);
        assert!(before > 0.01 && during < 0.01, "{before} became {during}");
    }
}
