//! Verdicts, weak points and remedies of scenarios with several services.

use stormbreak_scenario::{Scenario, parse};
use stormbreak_stability::scenario::{Assessment, Change, Method, ModeAssessment, Verdict};

use crate::scenario::{assess, has_note};

/// Two layers of two attempts before a database that serves 20 requests a second.
const CHAIN: &str = "
duration: 200s
services:
  - {name: api, calls: [{to: db, policy: {attempt_timeout: 500ms}}]}
  - {name: db, workers: 1, queue: 60, service_time: {kind: constant, value: 50ms}}
faults: [{service: db, from: 10s, to: 30s, slowdown: 20}]
clients: [{name: web, rate: 8, to: api}]
policy: {max_attempts: 2, base: 10ms, attempt_timeout: 2s, deadline: 5s}
";

fn scenario(text: &str, sets: &[&str]) -> Scenario {
    let sets: Vec<String> = sets.iter().map(|&set| set.to_owned()).collect();
    parse(text, "graph.yaml", &sets).expect("a valid scenario")
}

fn assessment(scenario: &Scenario, mode: &str) -> Assessment {
    let lanes = [scenario.lane(mode).expect("a known mode")];
    Assessment::of(scenario, &lanes, 1).expect("a mode that can be simulated")
}

fn assessed(text: &str, mode: &str, sets: &[&str]) -> ModeAssessment {
    assessment(&scenario(text, sets), mode).modes.remove(0)
}

#[test]
fn attempts_multiply_down_a_chain_and_a_plain_run_agrees() {
    let whole = assessment(&scenario(CHAIN, &[]), "full-jitter");
    let (mode, graph) = (&whole.modes[0], whole.modes[0].graph.clone().unwrap());
    assert_eq!(
        (mode.finding.verdict, mode.capacity),
        (Verdict::Vulnerable, Some(20.0))
    );
    assert_eq!(graph.bottleneck.as_deref(), Some("db"));
    assert_eq!(graph.tipping_service.as_deref(), Some("db"));
    let safe = mode.finding.safe_rate.unwrap();
    assert!((4.5..6.5).contains(&safe), "{safe} is not near 20 / 4");

    let recovers = |rate: f64| {
        let scenario = scenario(CHAIN, &[&format!("clients.web.rate={rate}")]);
        let run = stormbreak_sim::run(&scenario.lane("full-jitter").unwrap(), 1).unwrap();
        run.summary.success_rate.unwrap() > 0.5
    };
    assert!(recovers(0.7 * safe) && !recovers(8.0));

    let has = |wanted: fn(Change) -> bool, service: Option<&str>, caller: Option<&str>| {
        mode.remedies.iter().any(|remedy| {
            let from = remedy.hop.as_ref().map(|hop| &*hop.from);
            wanted(remedy.change) && (remedy.service.as_deref(), from) == (service, caller)
        })
    };
    assert!(has(|it| it == Change::MaxAttempts(1), None, None));
    assert!(has(|it| it == Change::MaxAttempts(1), None, Some("api")));
    assert!(has(|it| matches!(it, Change::Workers(_)), Some("db"), None));
    assert!(whole.to_string().contains("api → db"), "{whole}");

    let json = serde_json::to_string(&whole).unwrap();
    assert_eq!(serde_json::from_str::<Assessment>(&json).unwrap(), whole);
}

#[test]
fn a_service_that_stays_down_behind_an_optional_hop_is_not_healed() {
    let sets = ["services.api.calls.0.optional=true", "clients.web.rate=13"];
    let mode = assessed(CHAIN, "full-jitter", &sets);
    assert_eq!(mode.finding.verdict, Verdict::Vulnerable);
}

#[test]
fn workers_that_wait_for_an_unlimited_service_are_a_limit() {
    // `shop` works for no time, so all of its capacity goes on waiting for `reviews`.
    let text = "
duration: 60s
services:
  - {name: shop, workers: 2, queue: 200, calls: [{to: reviews, mode: none}]}
  - {name: reviews, service_time: {kind: constant, value: 100ms}}
clients: [{name: web, rate: 10, to: shop}]
policy: {max_attempts: 3, base: 10ms, attempt_timeout: 2s, deadline: 10s}
";
    let mode = assessed(text, "full-jitter", &[]);
    assert_eq!(mode.finding.verdict, Verdict::Vulnerable);
    assert!((mode.capacity.unwrap() - 20.0).abs() < 0.01);
    assert!(mode.graph.unwrap().untried_services.is_empty());
    assert!((1.5..6.0).contains(&mode.finding.tipping_stall_s.unwrap()));
}

#[test]
fn a_long_chain_tries_its_likeliest_services_and_then_the_rest_once() {
    let link = |at| format!("  - {{name: s{at}, calls: [{{to: s{}}}]}}\n", at + 1);
    let text = format!(
        "duration: 60s\nclients: [{{rate: 0.5, to: s0}}]\nservices:\n{}  \
         - {{name: s11, workers: 1, queue: 5, service_time: {{kind: constant, value: 500ms}}}}",
        (0..11).map(link).collect::<String>()
    );
    let mode = assessed(&text, "none", &[]);
    assert_eq!(mode.finding.verdict, Verdict::Stable);
    assert!(has_note(&mode, "stalled: `s11`, `s10`"));
    assert!(has_note(&mode, "a stall of 4 others"));
    assert!(mode.graph.unwrap().untried_services.is_empty());
}

#[test]
fn a_busy_client_elsewhere_does_not_change_the_answer_on_a_small_service() {
    let rate = 50_000.0;
    let text = CHAIN
        .replace("services:", "services:\n  - {name: health}")
        .replace(
            "to: api}",
            &format!("to: api}}, {{name: probe, rate: {rate}, to: health}}"),
        );
    let mode = assessed(&text, "full-jitter", &[]);
    assert_eq!(mode.finding.verdict, Verdict::Vulnerable);
    assert!(!has_note(&mode, "times smaller"));
    let safe = mode.finding.safe_rate.unwrap() * 8.0 / (8.0 + rate);
    assert!((4.5..6.5).contains(&safe), "{safe} is not near 20 / 4");
}

#[test]
fn a_graph_whose_calls_fail_while_it_is_idle_is_not_stable() {
    let text = "
duration: 30s
services:
  - {name: api, calls: [{to: db, times: 10}]}
  - {name: db, service_time: {kind: constant, value: 150ms}}
clients: [{name: web, to: api, rate: 1}, {name: probe, to: db, rate: 10000}]
policy: {max_attempts: 3, base: 10ms, attempt_timeout: 1s, deadline: 5s}
";
    for sets in [&[][..], &["services.db.workers=5000"]] {
        let mode = assessed(text, "full-jitter", sets);
        assert_eq!(mode.finding.verdict, Verdict::Overloaded);
        assert_eq!(mode.finding.safe_rate, Some(0.0));
        assert!(has_note(&mode, "no call of `web` succeeds"));
    }
    // One attempt in a thousand would get through, were it not for the retries below.
    let flaky = [
        "services.db.failure_rate=50%",
        "services.db.service_time.value=1ms",
        "policy.max_attempts=6",
    ];
    let mode = assessed(text, "full-jitter", &flaky);
    assert_eq!(mode.finding.verdict, Verdict::Stable);
}

#[test]
fn an_optional_service_over_capacity_is_told_from_the_one_that_sets_the_safe_load() {
    let text = "
duration: 40s
services:
  - {name: api, calls: [{to: db}, {to: audit, optional: true, mode: none}]}
  - {name: db, workers: 1, service_time: {kind: constant, value: 50ms}}
  - {name: audit, rate_limit: {per_second: 8}}
clients: [{name: web, to: api, rate: 10}]
policy: {max_attempts: 3, base: 10ms, attempt_timeout: 1s, deadline: 5s}
";
    let mode = assessed(text, "full-jitter", &[]);
    assert!(has_note(
        &mode,
        "over capacity at `audit`, on which no client's success depends"
    ));
    let graph = mode.graph.unwrap();
    assert_eq!(graph.bottleneck.as_deref(), Some("audit"));
    assert_eq!(graph.limiting_service.as_deref(), Some("db"));
}

#[test]
fn a_quick_service_with_a_bounded_queue_passes_on_a_backlog_and_not_a_flood() {
    let text = "
duration: 60s
services:
  - {name: front, workers: 200, queue: 100, waiting: release, service_time: {kind: constant, value: 1ms}, calls: [{to: db}]}
  - {name: db, workers: 1, service_time: {kind: constant, value: 100ms}}
clients: [{name: web, to: front, rate: 1}]
";
    let short_below = ["services.front.queue=5000", "services.db.queue=5"];
    for sets in [&[][..], &short_below] {
        let finding = assessed(text, "none", sets).finding;
        assert_eq!(finding.verdict, Verdict::Stable, "{sets:?}");
        assert!(finding.safe_rate.unwrap() > 7.0, "{finding:?}");
    }
}

#[test]
fn calls_that_fail_on_an_earlier_hop_do_not_load_a_later_one() {
    let text = "
duration: 60s
services:
  - {name: api, calls: [{to: auth}, {to: db}]}
  - {name: auth, failure_rate: 50%}
  - {name: db, workers: 1, queue: 20, service_time: {kind: constant, value: 100ms}}
clients: [{name: web, to: api, rate: 11}]
";
    let mode = assessed(text, "none", &[]);
    assert_eq!(mode.finding.verdict, Verdict::Stable);
    assert!((19.5..20.5).contains(&mode.capacity.unwrap()), "{mode:?}");
}

#[test]
fn a_graph_with_no_limit_forms_no_queue() {
    let mode = assess("layers", "full-jitter", &[]);
    assert_eq!(
        (mode.finding.verdict, mode.finding.safe_rate, mode.method),
        (Verdict::Stable, None, Method::NoQueue)
    );
}
