//! Each system's retry config.

use clap::ValueEnum;
use serde_json::{Value, json};
use stormbreak_interop::config::{System, load_policy, load_scenario};
use stormbreak_scenario::Lane;

use crate::saved;

const ROUTE: &str = "
kind: VirtualService
metadata: {name: pay, namespace: shop}
spec:
  http:
  - route: [{destination: {host: pay, subset: v1}}]
";
const RULE: &str = "
kind: DestinationRule
spec:
  host: pay.shop.svc.cluster.local
  trafficPolicy:
    retryBudget: {percent: 10}
";

/// The settings, with `retry_on` and `notes` beside them.
fn read(texts: &[&str], pick: Option<&str>) -> Result<Value, String> {
    let (_folder, paths) = saved(texts);
    let paths: Vec<_> = paths.iter().map(|it| &**it).collect();
    let deployed = load_policy(&paths, pick).map_err(|error| format!("{error:#}"))?;
    let mut read = json!(deployed.settings);
    (read["retry_on"], read["notes"]) =
        (json!(deployed.retry_on), json!(deployed.notes.join("\n")));
    Ok(read)
}

/// Each key of `expected` has that value, and each of `noted` is in the notes.
#[track_caller]
fn assert_reads(text: &str, pick: Option<&str>, expected: Value, noted: &[&str]) {
    let read = read(&[text], pick).unwrap();
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(
            read.pointer(&format!("/{key}")),
            Some(value),
            "{key} in {read}"
        );
    }
    let notes = read["notes"].as_str().unwrap();
    assert!(noted.iter().all(|it| notes.contains(it)), "{notes}");
    assert_eq!(notes.lines().count(), noted.len(), "{notes}");
}

#[test]
fn istio_has_its_own_defaults_and_counts_retries() {
    let usual = json!({"max_attempts": 3, "base": "25ms", "cap": "250ms", "deadline": "none",
        "attempt_timeout": "none", "budget/kind": "none", "gate/kind": "none", "retry_on": []});
    assert_reads(ROUTE, None, usual, &["neither a 503 nor a timeout"]);
    let own = |retries: &str| format!("{ROUTE}    timeout: 4s\n    retries: {retries}");
    let expected = json!({"max_attempts": 6, "attempt_timeout": "2s", "deadline": "4s", "retry_on": ["error", "timeout"]});
    assert_reads(
        &own("{attempts: 5, perTryTimeout: 2s, retryOn: 5xx}"),
        None,
        expected,
        &[],
    );
    let by_status = json!({"retry_on": ["error", "rate-limit"]});
    assert_reads(
        &own("{attempts: 1, retryOn: '503, 429,500'}"),
        None,
        by_status,
        &["`500`"],
    );
    assert_reads(&own("{attempts: 0}"), None, json!({"max_attempts": 1}), &[]);
}

#[test]
fn a_destination_rule_is_found_by_its_host_subset_and_port() {
    let route = format!("{ROUTE}    retries: {{attempts: 2, retryOn: 5xx}}\n");
    let with = |more: &str| format!("{route}---{RULE}{more}\n---\nkind: Service\n---\n");
    let budget = json!({"budget": {"kind": "concurrency", "percent": 10.0, "min_concurrency": 3}});
    assert_reads(&with(""), None, budget.clone(), &[]);
    assert_eq!(
        read(&[RULE, &route], None).unwrap()["budget"],
        budget["budget"]
    );

    let by_port = with("    portLevelSettings: [{port: {number: 80}, outlierDetection: {}}]");
    assert_reads(
        &by_port,
        None,
        json!({"budget/kind": "none"}),
        &["port 80", "outlierDetection"],
    );
    let subset = with(
        "  subsets: [{name: v1, trafficPolicy: {connectionPool: {http: {http2MaxRequests: 7}}}}]",
    );
    assert_reads(
        &subset,
        None,
        json!({"gate/max_in_flight": 7, "gate/max_waiting": 0, "budget/percent": 10.0}),
        &[],
    );
    let elsewhere = with("").replace("pay.shop", "payroll.shop");
    assert_reads(
        &elsewhere,
        None,
        json!({"budget/kind": "none"}),
        &["no DestinationRule"],
    );
}

#[test]
fn a_destination_rule_that_istio_would_not_apply_is_not_credited() {
    let route = format!("{ROUTE}    retries: {{attempts: 2, retryOn: 5xx}}\n---");
    let hidden = format!("{RULE}  exportTo: [.]\nmetadata: {{namespace: other}}");
    for (rule, why) in [
        (
            format!("{RULE}  workloadSelector: {{}}"),
            &["workloadSelector", "no Dest"][..],
        ),
        (hidden, &["exportTo", "no Dest"]),
        (RULE.replace(".svc.cluster.local", ""), &["no Dest"]),
    ] {
        assert_reads(
            &format!("{route}{rule}"),
            None,
            json!({"budget/kind": "none"}),
            why,
        );
    }
    let budget = json!({"budget/percent": 10.0});
    let short = "\nkind: DestinationRule\nspec: {host: pay}\n---";
    assert_reads(&format!("{route}{short}{RULE}"), None, budget.clone(), &[]);
    let anywhere = route.replace(", namespace: shop", "") + RULE;
    assert_reads(&anywhere, None, budget, &["one namespace"]);
    let twice = format!("{route}{}", ROUTE.replace("shop", "test"));
    assert_reads(
        &twice,
        Some("shop/pay"),
        json!({"retry_on": ["error", "timeout"]}),
        &[],
    );
}

#[test]
fn a_stray_key_or_a_word_that_the_proxy_ignores_is_named() {
    let stray = format!(
        "{ROUTE}    retry: {{}}\n    headers: {{request: {{set: {{x-envoy-max-retries: '9'}}}}}}\n  retries: {{}}\n---\
         {RULE}    connectionPool: {{tcp: {{maxConnection: 5}}}}"
    );
    let named = [
        "`http.retry`",
        "x-envoy-max-retries",
        "`spec.retries`",
        "maxConnection`",
        "neither",
    ];
    assert_reads(&stray, None, json!({}), &named);
    let envoy = "
routes:
- route: {cluster: a, retry_policy: {retry_on: '503,5XX'}}
  per_request_buffer_limit_bytes: 9
  typed_per_filter_config: {envoy.filters.http.fault: {}, envoy.filters.http.cors: {}}
clusters: [{name: a}]";
    let named = [
        "ignores `503`",
        "`5XX`",
        "neither",
        "buffer_limit",
        "http.fault",
    ];
    assert_reads(envoy, None, json!({"retry_on": []}), &named);
    let grpc = r#"{"retryThrottle": {}, "methodConfig": [{"name": [{"service": "a.B"}], "timeout": "2s"}]}"#;
    assert_reads(
        grpc,
        Some("a.B/Put"),
        json!({"deadline": "2s"}),
        &["retryThrottle`"],
    );
}

#[test]
fn envoy_has_its_own_defaults_and_a_route_inherits_from_its_host() {
    let config = "
virtual_hosts:
- name: shop
  retryPolicy: {retryOn: gateway-error, retryHostPredicate: [{name: other}]}
  routes:
  - {match: {prefix: /cart}, route: {cluster: cart}}
  - name: pay
    route:
      cluster: pay
      timeout: 0s
      retry_policy: {retry_on: retriable-status-codes, retriable_status_codes: [503], num_retries: 4}
clusters:
- {name: cart, outlier_detection: {}}
- name: pay
  circuit_breakers:
    thresholds:
    - {priority: HIGH, max_retries: 99}
    - {max_connections: 10, retry_budget: {budget_percent: {value: 5}, budget_interval: 10s}}
";
    let usual = json!({"max_attempts": 2, "deadline": "15s", "retry_on": ["error", "timeout"],
        "budget/percent": 0.0, "budget/min_concurrency": 3, "gate/max_in_flight": 1024});
    assert_reads(
        config,
        Some("cart"),
        usual,
        &["retryHostPredicate", "outlier_detection"],
    );
    let own = json!({"max_attempts": 5, "deadline": "none", "retry_on": ["error"],
        "budget/percent": 5.0, "gate/max_in_flight": 10, "gate/max_waiting": 1024});
    assert_reads(config, Some("shop/pay"), own, &["budget_interval"]);
    let error = read(&[config], None).unwrap_err();
    assert!(
        error.contains("--pick") && error.contains("shop/cart") && error.contains("shop/pay"),
        "{error}"
    );
}

#[test]
fn grpc_counts_attempts_up_to_five_and_times_the_whole_call() {
    let config = r#"{"retryThrottling": {"maxTokens": 20, "tokenRatio": 0.5}, "methodConfig": [
        {"name": [{"service": "shop.Cart", "method": "Get"}], "timeout": "3s", "retryPolicy": {
            "maxAttempts": 9, "initialBackoff": ".1s", "maxBackoff": "1s", "backoffMultiplier": 1.5,
            "retryableStatusCodes": ["unavailable", 8]}},
        {"name": [{"service": "shop.Cart", "method": "GetAll"}], "timeout": "9s"},
        {"name": [{}], "hedgingPolicy": {"maxAttempts": 2, "hedgingDelay": "0.05s"}}]}"#;
    let expected = json!({"max_attempts": 5, "base": "100ms", "factor": 1.5, "deadline": "3s", "attempt_timeout": "none",
        "backoff/kind": "proportional-jitter", "budget/max_tokens": 20.0, "retry_on": ["error", "rate-limit"]});
    for pick in ["Get", "Cart/Get", "/shop.Cart/Get"] {
        assert_reads(
            config,
            Some(pick),
            expected.clone(),
            &["cuts `maxAttempts`"],
        );
    }
    assert_reads(
        config,
        Some("getall"),
        json!({"max_attempts": 1, "deadline": "9s"}),
        &[],
    );
    assert_reads(
        config,
        Some("default"),
        json!({"hedge/after": "50ms"}),
        &["hedgingPolicy"],
    );
    assert!(
        read(&[config], Some("Cart"))
            .unwrap_err()
            .contains("there are 2 policies")
    );
    let unbounded = config.replace(r#""maxAttempts": 9,"#, "");
    assert_reads(
        &unbounded,
        Some("Get"),
        json!({"max_attempts": 5}),
        &["`maxAttempts` is missing"],
    );
}

#[test]
fn resilience4j_inherits_in_any_spelling() {
    let config = "
resilience4j.retry.configs:
  default: {wait-duration: 200}
  eager: {max-attempts: 5, retry-exceptions: [java.util.concurrent.TimeoutException]}
resilience4j:
  retry.instances:
    pay: {baseConfig: eager, maxAttempts: '${TRIES:4}', resultPredicate: a.B}
    cart: {enableExponentialBackoff: true}
  timelimiter.instances.pay.timeoutDuration: PT2S
  circuitbreaker.instances.pay: {slidingWindowSize: 20}
  bulkhead.instances.cart:
  ratelimiter.instances.cart.limitForPeriod: 5
---
spring.config.activate.on-profile: [eu, prod]
resilience4j.retry.instances.pay.max-attempts: 2
";
    let pay = json!({"max_attempts": 4, "base": "200ms", "factor": 1.0, "attempt_timeout": "2s",
        "retry_on": ["timeout"], "gate/min_calls": 20, "gate/open_for": "60s"});
    assert_reads(
        config,
        Some("pay"),
        pay,
        &["resultPredicate", "for a 503", "`TRIES`"],
    );
    assert_reads(
        config,
        Some("prod/pay"),
        json!({"max_attempts": 2}),
        &["resultPredicate", "for a 503"],
    );
    let cart =
        json!({"max_attempts": 3, "factor": 1.5, "gate/max_in_flight": 25, "gate/max_waiting": 0});
    assert_reads(
        config,
        Some("cart"),
        cart,
        &["no time limiter", "refuses itself", "`ratelimiter`"],
    );
}

#[test]
fn a_mistake_is_named() {
    for (texts, cause) in [
        (
            &[&*format!("{ROUTE}    retries: {{attempts: many}}")][..],
            "retries.attempts is \"many\"",
        ),
        (
            &[
                "resilience4j.retry: {configs: {a: {baseConfig: a}}, instances: {b: {baseConfig: a}}}",
            ],
            "leads back",
        ),
        (
            &["resilience4j.retry.instances.b.baseConfig: a"],
            "names no config",
        ),
        (
            &[r#"{"methodConfig": [{"retryPolicy": {"retryableStatusCodes": [14]}}]}"#],
            "`initialBackoff` is missing",
        ),
        (&["clusters: [{name: a}]"], "no route"),
        (
            &["{apiVersion: networking.istio.io/v1, kind: Gateway}"],
            "no `kind`",
        ),
        (&[ROUTE, "methodConfig: []"], "different systems"),
        (&[ROUTE, "max_attempts: 2"], "must stand alone"),
    ] {
        let error = read(texts, None).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn what_is_written_reads_back_as_what_was_simulated() {
    let scenario = stormbreak_scenario::builtin("metastable").unwrap();
    for &system in System::value_variants() {
        for mode in system.modes() {
            let mut lane = scenario.lane(mode.as_str()).unwrap();
            let text = system.write(&lane.settings, "Pay \"ments\"").unwrap();
            system.express(&mut lane).unwrap();
            let (_folder, paths) = saved(&[&text]);
            let read = load_policy(&[&paths[0]], None).unwrap();
            let hop = &lane.hops[0];
            assert_eq!(
                (&read.settings, read.retry_on),
                (&hop.settings, hop.retry_on),
                "{text}"
            );
            assert!(read.notes.iter().all(|it| it.contains("HTTP/1")), "{text}");
            let [attempts, wanted] = [
                json!(read.settings)["max_attempts"].clone(),
                json!(if mode.as_str() == "none" { 1 } else { 3 }),
            ];
            assert_eq!(attempts, wanted, "{text}");
        }
    }
}

#[test]
fn a_hop_of_a_scenario_runs_a_file_and_retries_only_what_that_does() {
    let scenario = "
duration: 10s
services: [{name: api, calls: [{to: db}]}, {name: db, failure_rate: 1}]
clients: [{name: web, to: api, rate: 10, mode: none}]
modes:
  - {name: usual, hops: [{from: api, to: db, policy: {files: [file-1]}}]}
  - {name: eager, policy: {files: [file-2], pick: pay}}
";
    let (_folder, paths) = saved(&[
        scenario,
        ROUTE,
        &format!("{ROUTE}    retries: {{attempts: 3, retryOn: 5xx}}"),
    ]);
    let (scenario, notes) = load_scenario(paths[0].to_str().unwrap(), &[]).unwrap();
    assert!(notes.len() == 1 && notes[0].contains("file-1"), "{notes:?}");
    let load = |lane: Lane| {
        stormbreak_sim::run(&lane, 1)
            .unwrap()
            .summary
            .worst_amplification
    };
    assert_eq!(
        ["usual", "eager"].map(|it| load(scenario.lane(it).unwrap())),
        [Some(1.0), Some(4.0)]
    );
}
