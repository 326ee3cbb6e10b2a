//! Live runs whose counts follow from the scenario, however fast the machine is.

use serde_json::{Value, json};
use stormbreak_measure::event::Event;
use stormbreak_sim::Simulation;

use super::rig::{micros, run, scenario};

const PATIENT: &str = "policy: {max_attempts: 3, base: 1ms, attempt_timeout: 5m, deadline: 5m}";

#[test]
fn with_the_last_service_down_requests_are_the_product_of_the_attempts() {
    let chain = scenario(&format!(
        "duration: 1ms
clients: [{{name: web, to: a, bursts: {{size: 4}}, policy: {{max_attempts: 2}}}}]
services:
  - {{name: a, workers: 1, calls: [{{to: b}}]}}
  - {{name: b, workers: 1, waiting: release, calls: [{{to: c, policy: {{max_attempts: 4}}}}]}}
  - {{name: c, failure_rate: 1}}
{PATIENT}"
    ));
    let lanes = run(&chain, &["none", "full-jitter"], 1);
    let requests = |lane: usize| ["a", "b", "c"].map(|it| lanes[lane].to(it, "request").len());
    assert_eq!(requests(0), [4, 4, 4]);
    assert_eq!(requests(1), [4 * 2, 4 * 2 * 3, 4 * 2 * 3 * 4]);
    let last = lanes[1].to("c", "request");
    assert!(last.iter().all(|line| line["hop"] == json!(["b", "c"])));
}

#[test]
fn each_hop_is_made_exactly_as_often_as_in_the_simulator() {
    let graph = scenario(&format!(
        "duration: 1ms
clients: [{{name: web, to: front, bursts: {{size: 20}}}}]
services:
  - name: front
    calls: [{{to: down, optional: true}}, {{to: wide, share: 0.5}}, {{to: last, times: 2}}]
  - {{name: wide, parallel: true, calls: [{{to: down, share: 0.4, mode: none}}, {{to: up, times: 3}}]}}
  - {{name: down, failure_rate: 1}}
  - {{name: up}}
  - {{name: last}}
{PATIENT}"
    ));
    let lane = graph.lane("immediate").unwrap();
    let mut simulation = Simulation::new(&lane, 3, Vec::new()).unwrap();
    simulation.run_to_end().unwrap();
    let live = run(&graph, &["immediate"], 3).remove(0);
    for (index, hop) in (0..).zip(&lane.topology.hops) {
        let is_request = |it: &&Event| matches!(it, Event::Arrived { hop, .. } if *hop == index);
        let simulated = simulation.sink().iter().filter(is_request).count();
        let mut requests = live.to(&lane.topology.services[hop.to].name, "request");
        requests.retain(|line| line["hop"][0] == *hop.from);
        assert!(simulated > 0);
        assert_eq!(requests.len(), simulated, "{hop:?}");
    }
    let has_key = |service| live.to(service, "call")[0]["key"].is_u64();
    assert!(has_key("front") && !has_key("last"));
}

#[test]
fn a_backlog_makes_its_hops_unless_it_is_stuck_and_then_it_is_written_off() {
    let backlogs = scenario(
        "duration: 1ms
clients: [{to: slow, bursts: {size: 5}}, {to: stuck, bursts: {size: 3}}]
services:
  - {name: slow, workers: 1, service_time: {kind: constant, value: 100ms}, calls: [{to: db}]}
  - {name: stuck, workers: 1, service_time: {kind: constant, value: 1h}, calls: [{to: db}]}
  - {name: db}
policy: {attempt_timeout: 250ms}",
    );
    let logged = run(&backlogs, &["none"], 1).remove(0);
    let (slow, stuck) = (logged.to("slow", "request"), logged.to("stuck", "request"));
    assert_eq!(logged.to("db", "call").len(), slow.len());
    assert!(slow.iter().all(|line| line["backlog"].is_null()));
    for line in stuck {
        assert!(line["outcome"] == "dropped" && line["backlog"] == true);
    }
}

#[test]
fn a_hedge_wins_and_the_loser_and_its_hops_are_cancelled() {
    // The first request to reach `stuck` hangs. The other is refused, which `front` can do without.
    let graph = scenario(
        "duration: 1ms
clients: [{name: web, to: front, bursts: {size: 1}}]
services:
  - {name: front, abandoned: drop, calls: [{to: stuck, optional: true, mode: none}]}
  - {name: stuck, workers: 1, queue: 0, service_time: {kind: constant, value: 1h}}
policy: {max_attempts: 2, attempt_timeout: 5m, deadline: 5m}
modes: [{name: fixed, policy: {mode: token-bucket, hedge: {after: 50ms}}}]",
    );
    let logged = run(&graph, &["fixed"], 1).remove(0);
    let outcomes = |service, event| -> Vec<_> {
        let lines = logged.to(service, event).into_iter();
        lines.map(|line| line["outcome"].clone()).collect()
    };
    assert_eq!(outcomes("front", "attempt"), ["success", "cancelled"]);
    assert_eq!(outcomes("front", "call"), ["success"]);
    assert_eq!(outcomes("stuck", "attempt"), ["queue_full", "cancelled"]);
    assert_eq!(outcomes("stuck", "call"), ["failure", "cancelled"]);
    assert!(logged.lines("wait").is_empty());
}

#[test]
fn below_a_hedging_hop_the_calls_of_a_caller_that_timed_out_have_timed_out() {
    let chain = scenario(
        "duration: 1ms
clients: [{name: web, to: a, bursts: {size: 1}, policy: {attempt_timeout: 1s, max_attempts: 2}}]
services:
  - {name: a, abandoned: drop, calls: [{to: b}]}
  - {name: b, abandoned: drop, calls: [{to: c}]}
  - {name: c, service_time: {kind: constant, value: 1h}}
policy: {base: 1ms, attempt_timeout: 5m, deadline: 5m}",
    );
    let logged = run(&chain, &["hedged"], 1).remove(0);
    // On a slow machine a request can arrive so late that its caller seems to leave early.
    let is_prompt = |attempt: &&Value| attempt["latency_us"].as_u64() > Some(960_000);
    for attempt in logged.to("c", "attempt").into_iter().filter(is_prompt) {
        assert_eq!(attempt["outcome"], "timed_out");
    }
}

#[test]
fn shields_stop_retries_multiplying_as_they_do_in_the_simulator() {
    let chain = scenario(&format!(
        "duration: 1ms
clients: [{{name: web, to: a, bursts: {{size: 1}}}}]
services:
  - {{name: a, calls: [{{to: b}}]}}
  - {{name: b, calls: [{{to: c}}]}}
  - {{name: c, failure_rate: 1}}
{PATIENT}"
    ));
    let lane = chain.lane("cooperative").unwrap();
    let simulated = stormbreak_sim::run(&lane, 1).unwrap().summary.services;
    let live = run(&chain, &["cooperative"], 1).remove(0);
    for service in simulated {
        let requests = live.to(&service.name, "request").len();
        assert_eq!(Some(requests as f64), service.requests, "{}", service.name);
        assert!(service.shield && requests < 27);
    }
    assert!(
        live.lines("service")
            .iter()
            .all(|line| line["shield"] == true)
    );
}

#[test]
fn a_deferred_call_logs_no_wait_unless_a_retry_ends_it() {
    let limited = scenario(
        "duration: 1ms
backend: {rate_limit: {per_second: 0.001}}
clients: [{bursts: {size: 3}}]
policy: {max_attempts: 2, base: 20ms, attempt_timeout: 5m, deadline: 5m}
modes: [{name: poor, policy: {mode: exponential, budget: {kind: token-bucket, capacity: 5}}}]",
    );
    let logged = run(&limited, &["poor"], 1).remove(0);
    let mut simulation = Simulation::new(&limited.lane("poor").unwrap(), 1, Vec::new()).unwrap();
    simulation.run_to_end().unwrap();
    let is_wait = |it: &&Event| matches!(it, Event::Waited { .. });
    let simulated = simulation.sink().iter().filter(is_wait).count();
    assert_eq!((logged.lines("wait").len(), simulated), (1, 1));
}

#[test]
fn a_looping_worker_calls_again_only_when_its_call_has_ended() {
    let pool = scenario(&format!(
        "duration: 1h
clients: [{{name: pool, loop: {{workers: 3, pause: 1h}}}}]
{PATIENT}"
    ));
    assert_eq!(run(&pool, &["none"], 1)[0].lines("call").len(), 3);

    let one = scenario(&format!(
        "duration: 300ms
backend: {{service_time: {{kind: constant, value: 5ms}}}}
clients: [{{name: pool, loop: {{workers: 1}}}}]
{PATIENT}"
    ));
    let logged = run(&one, &["none"], 1).remove(0);
    let calls = logged.lines("call");
    for pair in calls.windows(2) {
        assert!(micros(&pair[1]["start"]) >= micros(&pair[0]["timestamp"]));
    }
    // However slow the machine, a call that ends during the load is not the last.
    let start = micros(&logged.lines("run")[0]["timestamp"]);
    let last = calls[calls.len() - 1];
    assert!(micros(&last["timestamp"]) - start > 299_000, "{last}");
    assert!(micros(&last["start"]) - start <= 300_000, "{last}");
}

#[test]
fn what_no_machine_could_run_is_refused_beforehand() {
    let flood = scenario(
        "duration: 1s
clients: [{to: a, bursts: {size: 300}}]
services:
  - {name: a, parallel: true, calls: [{to: b, times: 1000}]}
  - {name: b, service_time: {kind: constant, value: 1500ms}}",
    );
    let error = super::check(&flood.lane("none").unwrap(), 1).unwrap_err();
    assert!(format!("{error:#}").contains("requests in flight; lower the load"));
}
