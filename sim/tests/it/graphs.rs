//! What each key of a scenario with several services does, on cases whose answers can be worked out.

use stormbreak_measure::event::{Event, Outcome};
use stormbreak_measure::summary::ModeSummary;
use stormbreak_scenario::MILLISECOND;
use stormbreak_sim::SimError;

use crate::{changed, events, means, scenario};

const ONE_CALL: &str = "duration: 1s, clients: [{name: web, bursts: {size: 1}, to: a}]";

fn takes(millis: u32) -> String {
    format!("service_time: {{kind: constant, value: {millis}ms}}")
}

fn run(yaml: &str, mode: &str) -> ModeSummary {
    means(&scenario(&format!("{{{yaml}}}")), mode, 1)
}

fn requests(summary: &ModeSummary) -> Vec<u64> {
    let each = summary.services.iter();
    each.map(|it| it.requests.expect("a count") as u64)
        .collect()
}

/// When each of the clients' calls ended, in milliseconds, and whether it succeeded.
fn ends(yaml: &str, mode: &str) -> Vec<(u64, bool)> {
    let scenario = scenario(&format!("{{{yaml}}}"));
    let clients = scenario.clients.len() as u32;
    let end = |event| match event {
        Event::CallEnded {
            end,
            hop,
            succeeded,
            ..
        } if hop < clients => Some((end / MILLISECOND, succeeded)),
        _ => None,
    };
    events(&scenario, mode, 1)
        .into_iter()
        .filter_map(end)
        .collect()
}

#[test]
fn requests_are_the_product_of_the_attempts() {
    let sets = [
        "faults=[]",
        "services.db.failure_rate=1",
        "hops.orders.payments.policy.max_attempts=2",
        "hops.payments.db.policy.max_attempts=4",
    ];
    let got = means(&changed("layers", &sets), "full-jitter", 1);
    let calls = got.calls.unwrap() as u64;
    assert_eq!(requests(&got), [3, 6, 24].map(|each| each * calls));
    let by_hop: Vec<_> = got.hops.iter().map(|it| it.amplification).collect();
    assert_eq!(by_hop, [3.0, 2.0, 4.0].map(Some));
    assert_eq!(got.worst_amplification, Some(24.0));
    assert_eq!(got.amplification, Some(3.0));
}

#[test]
fn hops_in_turn_stop_at_a_failure_and_hops_in_parallel_all_end() {
    let graph = |own: &str, first: &str| {
        format!(
            "{ONE_CALL}, services: [{{name: a, {own} calls: [{{to: b, {first}}}, {{to: c, times: 2}}]}},
             {{name: b, failure_rate: 1, {}}}, {{name: c, {}}}]",
            takes(10),
            takes(30)
        )
    };
    for (own, first, end, received) in [
        ("", "", (10, false), [1, 1, 0]),
        ("", "optional: true", (70, true), [1, 1, 2]),
        ("parallel: true,", "", (30, false), [1, 1, 2]),
        ("parallel: true,", "optional: true", (30, true), [1, 1, 2]),
        ("failure_rate: 1,", "", (0, false), [1, 0, 0]),
    ] {
        assert_eq!(ends(&graph(own, first), "none"), [end], "{own} {first}");
        assert_eq!(requests(&run(&graph(own, first), "none")), received);
    }
}

#[test]
fn a_worker_is_held_while_hops_run_unless_it_is_released() {
    for (waiting, second_ends) in [("hold", 220), ("release", 120)] {
        let yaml = format!(
            "duration: 1s, clients: [{{bursts: {{size: 2}}, to: a}}], services: [{{name: b, {}}},
             {{name: a, workers: 1, waiting: {waiting}, {}, calls: [{{to: b}}]}}]",
            takes(100),
            takes(10)
        );
        assert_eq!(ends(&yaml, "none"), [(110, true), (second_ends, true)]);
    }
}

#[test]
fn hops_go_on_after_their_caller_has_gone_unless_they_are_dropped() {
    let chain = |a: &str, b: &str| {
        let yaml = format!(
            "duration: 1s, policy: {{max_attempts: 3, base: 0s}},
             clients: [{{bursts: {{size: 1}}, to: a, mode: none, policy: {{deadline: 50ms}}}}],
             services: [{{name: a, abandoned: {a}, calls: [{{to: b}}]}},
               {{name: b, abandoned: {b}, calls: [{{to: c}}]}}, {{name: c, failure_rate: 1, {}}}]",
            takes(100)
        );
        run(&yaml, "immediate")
    };
    let served = chain("serve", "serve");
    assert_eq!(requests(&served), [1, 3, 9]);
    assert_eq!(served.services[0].wasted_share, Some(1.0));
    assert_eq!(served.services[1].wasted_share, Some(0.0));
    assert_eq!(requests(&chain("drop", "serve")), [1, 1, 3]);
    assert_eq!(requests(&chain("drop", "drop")), [1, 1, 1]);
}

#[test]
fn a_backlog_makes_its_hops_and_counts_as_wasted_after_the_last_caller_has_gone() {
    let backlog = |calls: &str, other: &str| {
        let yaml = format!(
            "duration: 1s, clients: [{{bursts: {{size: 100}}, to: a}}], policy: {{deadline: 1500ms}},
             services: [{{name: a, workers: 1, {}, {calls}}}, {other}]",
            takes(1000)
        );
        let got = run(&yaml, "none");
        (requests(&got), got.services[0].wasted_share)
    };
    assert_eq!(
        backlog("calls: [{to: b}]", "{name: b}"),
        (vec![100, 100], Some(0.99))
    );
    assert_eq!(backlog("", ""), (vec![100], Some(0.99)));
}

#[test]
fn a_busy_path_that_is_well_does_not_hide_one_that_stays_down() {
    let yaml = "duration: 40s, faults: [{service: db, from: 10s, to: 15s, slowdown: 10}],
        services: [{name: api, calls: [{to: db, policy: {attempt_timeout: 200ms, deadline: 900ms}}]},
          {name: db, workers: 10, queue: 500, service_time: {kind: exponential, mean: 50ms}},
          {name: health}, {name: rare, failure_rate: 5%}],
        clients: [{to: api, rate: 60}, {to: health, rate: 1000}, {to: rare, rate: 1}],
        policy: {max_attempts: 3, base: 10ms, attempt_timeout: 1s, deadline: 3s}";
    let scenario = scenario(&format!("{{{yaml}}}"));
    assert_eq!(
        means(&scenario, "full-jitter", 5).recovered_share,
        Some(0.0)
    );
    assert_eq!(means(&scenario, "none", 20).recovered_share, Some(1.0));
}

#[test]
fn a_retry_needs_the_hops_that_its_first_attempt_did() {
    let yaml = "duration: 20s, policy: {max_attempts: 3, base: 0s}, clients: [{rate: 200, to: a}],
        services: [{name: a, calls: [{to: b, share: 20%, mode: none}]}, {name: b, failure_rate: 1}]";
    let got = run(yaml, "immediate");
    assert!((got.success_rate.unwrap() - 0.8).abs() < 0.02, "{got:?}");
    let failed = got.calls.unwrap() - got.succeeded.unwrap();
    assert_eq!(got.services[1].requests, Some(3.0 * failed));
    assert_eq!(got.worst_amplification, Some(3.0));
}

#[test]
fn the_luck_of_a_rare_hop_is_not_amplification() {
    let yaml = "duration: 5s, clients: [{rate: 200, to: a}],
        services: [{name: a, calls: [{to: b, share: 0.5%, times: 3}]}, {name: b}]";
    let got = means(&scenario(&format!("{{{yaml}}}")), "full-jitter", 20);
    let spread = got.spread["worst_amplification"];
    assert_eq!((spread.min, spread.max), (1.0, 1.0));
    assert!(got.spread["services.b.requests"].sd > 0.0);
}

#[test]
fn routes_of_one_host_share_a_budget_and_instances_do_not() {
    let retries = |hosts: [&str; 2], instances: u32| {
        let [b, c] = hosts;
        let yaml = format!(
            "duration: 5s, policy: {{base: 0s}}, clients: [{{rate: 200, to: a, mode: none}}],
             services: [{{name: b, host: {b}, failure_rate: 1}}, {{name: c, host: {c}, failure_rate: 1}},
               {{name: a, instances: {instances}, parallel: true,
                 calls: [{{to: b}}, {{to: c, policy: {{deadline: 1s}}}}]}}]"
        );
        let inner = run(&yaml, "token-bucket").hops.into_iter().skip(1);
        (inner.map(|hop| hop.attempts.unwrap() - hop.calls.unwrap())).sum::<f64>()
    };
    let one_bucket = retries(["api", "api"], 1);
    assert!(one_bucket > 0.0);
    assert_eq!(retries(["api", "other"], 1), 2.0 * one_bucket);
    assert_eq!(retries(["api", "api"], 3), 3.0 * one_bucket);
}

#[test]
fn hops_that_share_a_host_keep_their_own_limits() {
    let yaml = format!(
        "duration: 1s, shared_policy: true, backend: {{{}}}, policy: {{attempt_timeout: 300ms}},
         clients: [{{bursts: {{size: 1}}, policy: {{attempt_timeout: 100ms}}}}, {{bursts: {{size: 1}}}},
           {{bursts: {{size: 1}}, policy: {{attempt_timeout: none}}}}]",
        takes(500)
    );
    assert_eq!(
        ends(&yaml, "none"),
        [(100, false), (300, false), (500, true)]
    );
}

#[test]
fn a_rate_limit_lets_a_seconds_worth_in_and_its_hint_is_obeyed() {
    let yaml = "duration: 1s, clients: [{bursts: {size: 30}}], policy: {max_attempts: 2},
        backend: {rate_limit: {per_second: 10, retry_after: 1500ms}}";
    assert_eq!(run(yaml, "none").succeeded, Some(10.0));
    let retried = &ends(yaml, "immediate")[10..];
    assert_eq!(retried.len(), 20);
    assert!(retried.iter().all(|&(end, _)| end >= 1500), "{retried:?}");

    let steady = "duration: 100s, clients: [{rate: 100}], backend: {rate_limit: {per_second: 0.5}}";
    assert_eq!(run(steady, "none").succeeded, Some(50.0));
    assert_eq!(
        run(&steady.replace("0.5", "1e-12"), "none").succeeded,
        Some(1.0)
    );
}

#[test]
fn a_fault_can_take_workers_away_or_delay_answers() {
    let with = |fault: &str| {
        let yaml = format!(
            "duration: 1s, clients: [{{bursts: {{size: 2}}}}], backend: {{workers: 2, {}}},
             faults: [{{from: 0s, to: 500ms, {fault}}}]",
            takes(100)
        );
        ends(&yaml, "none")
    };
    assert_eq!(with("workers: 1"), [(100, true), (200, true)]);
    assert_eq!(with("workers: 0"), [(600, true), (600, true)]);
    assert_eq!(with("workers: 1, delay: 1s"), [(1100, true), (1200, true)]);
    assert_eq!(with("delay: 1900ms"), [(2000, false), (2000, false)]);
}

#[test]
fn a_looping_worker_calls_again_after_its_pause_and_never_stops_the_clock() {
    let pool = |backend: &str, pause: &str| {
        let yaml = format!(
            "duration: 1s, backend: {{{backend}}}, clients: [{{loop: {{workers: 3, pause: {pause}}}}}]"
        );
        run(&yaml, "none").calls
    };
    assert_eq!(pool(&takes(60), "40ms"), Some(30.0));
    assert_eq!(pool("", "0s"), Some(3000.0));
}

#[test]
fn a_call_that_is_cancelled_ends_its_attempt() {
    let yaml = format!(
        "{{{ONE_CALL}, policy: {{deadline: 50ms}}, services: [{{name: b, {}}},
          {{name: a, abandoned: drop, calls: [{{to: b, policy: {{deadline: 1s}}}}]}}]}}",
        takes(100)
    );
    let cancelled = Event::AttemptEnded {
        at: 50 * MILLISECOND,
        hop: 1,
        attempt: 1,
        latency: 50 * MILLISECOND,
        outcome: Outcome::Timeout,
    };
    assert!(events(&scenario(&yaml), "adaptive", 1).contains(&cancelled));
}

/// A chain of `length` services with these keys, which ends in one with `last`.
fn chain(length: usize, each: &str, last: &str) -> String {
    let link = |it: usize| format!("{{name: s{it}, {each} calls: [{{to: s{}}}]}},", it + 1);
    let links: String = (1..length).map(link).collect();
    format!(
        "duration: 1s, clients: [{{bursts: {{size: 1}}, to: s1, policy: {{deadline: 1s}}}}],
         services: [{links} {{name: s{length}, {last}}}]"
    )
}

#[test]
fn the_deepest_chain_answers_and_cancels_within_the_stack() {
    assert_eq!(ends(&chain(500, "", ""), "none"), [(0, true)]);
    let dropping = chain(500, "abandoned: drop,", &takes(1500));
    assert_eq!(ends(&dropping, "none"), [(1000, false)]);
}

#[test]
fn retries_that_multiply_without_end_stop_the_run() {
    let exploding = scenario(&format!("{{{}}}", chain(40, "", "failure_rate: 1")));
    let lane = exploding.lane("immediate").unwrap();
    let error = stormbreak_sim::run(&lane, 1).unwrap_err();
    assert_eq!(error, SimError::RetriesMultiply);
}
