//! A service that calls others, and the keys that only a scenario can set.

use std::time::Duration;

use agent_b::{Network, Peers};
use reqwest::Method;
use serde_json::{Value, json};
use stormbreak_service::{Guard, Listener};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{Backend, PATIENCE, config, send};

const LIMITS: &str = "
duration: 1s
policy: {max_attempts: 2, base: 1ms, attempt_timeout: 1h, deadline: 1h}
clients: [{name: web, rate: 1, to: a}]
";

fn serve(services: &str) -> Backend {
    let config = config("", Some(&format!("{LIMITS}{services}")));
    Backend::serve(config, &Guard::default(), |it, config| {
        Network::of_all(it, config).unwrap()
    })
}

async fn status(backend: &Backend, lane: &str) -> Value {
    let text = send(backend.request(Method::GET, "/service")).await.1;
    serde_json::from_str::<Value>(&text).unwrap()["lanes"][lane].take()
}

/// Serves `a` with one worker, and leaves the test to be the service that it calls.
async fn in_front_of_the_test(abandoned: &str) -> (Backend, TcpListener) {
    let services = format!(
        "{LIMITS}services: [{{name: a, workers: 1, abandoned: {abandoned}, calls: [{{to: b}}]}}, {{name: b}}]"
    );
    let (config, callee) = (
        config("", Some(&services)),
        TcpListener::bind("127.0.0.1:0"),
    );
    let callee = callee.await.unwrap();
    let peers = Peers::parse(&[format!("b={}", callee.local_addr().unwrap())], &config).unwrap();
    let network = |it: Listener, config: &_| Network::of_one(it, config, peers);
    (Backend::serve(config, &Guard::default(), network), callee)
}

async fn send_request(backend: &Backend) -> TcpStream {
    let mut caller = TcpStream::connect(backend.addr).await.unwrap();
    let request = b"GET /call HTTP/1.1\r\nhost: a\r\n\r\n";
    caller.write_all(request).await.unwrap();
    caller
}

async fn next_request(callee: &TcpListener) -> (TcpStream, String) {
    let accepted = tokio::time::timeout(PATIENCE, callee.accept()).await;
    let (mut hop, mut head) = (accepted.unwrap().unwrap().0, Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        head.push(hop.read_u8().await.unwrap());
    }
    (hop, String::from_utf8(head).unwrap())
}

async fn answer(mut hop: TcpStream, status: u16) {
    let head = format!("HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    hop.write_all(head.as_bytes()).await.unwrap();
}

/// Returns once the service has noticed.
async fn hang_up(mut caller: TcpStream) {
    caller.shutdown().await.unwrap();
    let _ = caller.read_to_end(&mut Vec::new()).await;
}

#[tokio::test]
async fn behind_a_shield_hops_keep_the_deadline_of_a_caller_that_has_gone() {
    let (backend, callee) = in_front_of_the_test("serve").await;
    let mut caller = TcpStream::connect(backend.addr).await.unwrap();
    let request = "GET /call HTTP/1.1\r\nhost: a\r\nstormbreak-lane: cooperative\r\n\
                   stormbreak-time-left-ms: 600000\r\n\r\n";
    caller.write_all(request.as_bytes()).await.unwrap();
    let first = next_request(&callee).await;
    hang_up(caller).await;
    answer(first.0, 503).await;
    let second = next_request(&callee).await;
    answer(second.0, 200).await;
    for head in [first.1, second.1] {
        let left = |line: &str| line.strip_prefix("stormbreak-time-left-ms: ")?.parse().ok();
        let left: u32 = head.lines().find_map(left).expect(&head);
        assert!(left < 600_000, "{head}");
    }
    backend.wait_for_metric(r#"outcome="success"} 1"#).await;
    assert_eq!(
        backend.stop(PATIENCE, "request").await[0]["abandoned"],
        true
    );
}

#[tokio::test]
async fn under_serve_a_request_keeps_its_worker_and_retries_after_its_caller_has_gone() {
    let (backend, callee) = in_front_of_the_test("serve").await;
    let caller = send_request(&backend).await;
    let (hop, head) = next_request(&callee).await;
    assert!(head.contains("stormbreak-caller: a\r\n"), "{head}");
    hang_up(caller).await;
    assert_eq!(status(&backend, "default").await["in_service"], 1);
    answer(hop, 503).await;
    let (hop, head) = next_request(&callee).await;
    assert!(head.contains("stormbreak-attempt: 2\r\n"), "{head}");
    answer(hop, 200).await;
    backend.wait_for_metric(r#"outcome="success"} 1"#).await;
    assert_eq!(status(&backend, "default").await["in_service"], 0);
    let request = backend.stop(PATIENCE, "request").await.remove(0);
    assert_eq!(request["abandoned"], true);
    assert_eq!(request["hop"], json!([null, "a"]));
}

#[tokio::test]
async fn under_drop_hanging_up_cancels_every_call_down_the_chain() {
    let services = format!(
        "{LIMITS}services:
  - {{name: a, workers: 1, abandoned: drop, calls: [{{to: b}}]}}
  - {{name: b, workers: 1, abandoned: drop, calls: [{{to: c}}]}}
  - {{name: c, abandoned: drop, service_time: {{kind: constant, value: 1h}}}}"
    );
    let mut last = None;
    let backend = Backend::serve(
        config("", Some(&services)),
        &Guard::default(),
        |it, config| {
            let network = Network::of_all(it, config).unwrap();
            last = network.addresses().get(2).cloned();
            network
        },
    );
    let last = last.unwrap().join("/metrics").unwrap();
    let caller = send_request(&backend).await;
    backend
        .wait_at(&last, r#"in_service{lane="default"} 1"#)
        .await;
    hang_up(caller).await;
    backend.wait_at(&last, r#"outcome="dropped"} 1"#).await;
    backend.agent.end_hops().await;
    assert!(!backend.agent.holds_anything());

    let lines = backend.stop(PATIENCE, "").await;
    let ends = |event: &str, field: &str| -> Vec<Value> {
        let lines = lines.iter().filter(|line| line["event"] == event);
        lines.map(|it| json!([it["outcome"], it[field]])).collect()
    };
    assert_eq!(
        ends("request", "abandoned"),
        vec![json!(["dropped", true]); 3]
    );
    assert_eq!(ends("attempt", "attempt"), vec![json!(["timed_out", 1]); 2]);
    assert_eq!(
        ends("call", "stop"),
        vec![json!(["failure", "cancelled"]); 2]
    );
}

#[tokio::test]
async fn a_worker_kept_from_before_a_new_capacity_frees_none_of_the_new_ones() {
    let (backend, callee) = in_front_of_the_test("serve").await;
    let old = tokio::spawn(send(backend.call()));
    let (old_hop, _) = next_request(&callee).await;
    assert_eq!(status(&backend, "default").await["in_service"], 1);
    assert_eq!(
        send(backend.put_faults(r#"{"capacity": 9000}"#)).await.0,
        200
    );
    let size = send(backend.request(Method::GET, "/service")).await.1;
    assert!(size.contains(r#""workers":10,"#), "{size}");
    let _new = send_request(&backend).await;
    let _new_hop = next_request(&callee).await;
    answer(old_hop, 200).await;
    assert_eq!(old.await.unwrap().0, 200);
    assert_eq!(status(&backend, "default").await["in_service"], 1);
}

#[tokio::test]
async fn each_lane_runs_its_modes_hops_and_services_and_any_other_the_default() {
    let backend = serve(
        "services: [{name: a, calls: [{to: b}]}, {name: b, failure_rate: 1}]
modes: [{name: mended, services: [{name: b, failure_rate: 0}]}]",
    );
    for (lane, expected) in [("none", 503), ("mended", 200), ("<mine>", 503)] {
        let request = backend.call().header("stormbreak-lane", lane);
        assert_eq!(send(request).await.0, expected, "{lane}");
    }
    let figures = status(&backend, "none").await;
    assert_eq!([&figures["requests"], &figures["failed"]], [1, 1]);
    let calls = backend.stop(PATIENCE, "call").await;
    let attempts = calls.iter().map(|it| json!([it["lane"], it["attempts"]]));
    assert_eq!(
        attempts.collect::<Value>(),
        json!([["none", 1], ["mended", 1], ["<mine>", 2]])
    );
}

#[tokio::test]
async fn past_the_rate_limit_comes_429_with_the_exact_hint() {
    for (hint, header) in [
        ("retry_after: 250ms", Some("0.25")),
        ("retry_after: 10s", Some("10")),
        ("", None),
    ] {
        let backend = serve(&format!(
            "services: [{{name: a, rate_limit: {{per_second: 0.001, {hint}}}}}]"
        ));
        assert_eq!(send(backend.call()).await.0, 200);
        let refusal = backend.call().send().await.unwrap();
        assert_eq!(refusal.status(), 429);
        let sent = refusal.headers().get("retry-after");
        assert_eq!(sent.map(|it| it.to_str().unwrap()), header);
        backend
            .wait_for_metric(r#"outcome="rate_limited"} 1"#)
            .await;
        let requests = backend.stop(PATIENCE, "request").await;
        assert_eq!(requests[1]["outcome"], "rate_limited");
    }
}

#[tokio::test]
async fn a_delay_holds_back_refusals_too_and_their_callers_may_have_gone() {
    let backend = serve(
        "services: [{name: a, rate_limit: {per_second: 0.001}, calls: [{to: b}]}, {name: b}]
faults: [{service: a, from: 0s, to: 1h, delay: 1h}]",
    );
    let callers = [send_request(&backend).await, send_request(&backend).await];
    while status(&backend, "default").await["requests"] != 2 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    for caller in callers {
        hang_up(caller).await;
    }
    backend.agent.end_hops().await;
    let mut requests = backend.stop(PATIENCE, "request").await;
    requests.retain(|line| line["hop"][1] == "a");
    requests.sort_by_key(|line| line["outcome"].to_string());
    let ends = requests
        .iter()
        .map(|it| json!([it["outcome"], it["abandoned"]]));
    assert_eq!(
        ends.collect::<Value>(),
        json!([["rate_limited", true], ["success", true]])
    );
}

#[tokio::test]
async fn a_service_stays_up_until_its_callers_have_stopped_whichever_mode_calls_it() {
    let backend = serve(
        "services: [{name: b}, {name: a, service_time: {kind: constant, value: 200ms}}]
modes: [{name: chained, services: [{name: a, calls: [{to: b}]}]}]",
    );
    let call = tokio::spawn(send(backend.call().header("stormbreak-lane", "chained")));
    while status(&backend, "chained").await["requests"] != 1 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let attempts = backend.stop(PATIENCE, "attempt").await;
    assert_eq!(call.await.unwrap().0, 200);
    assert_eq!(attempts.len(), 1);
}

#[tokio::test]
async fn only_a_known_caller_is_named_in_the_log_and_hops_show_in_the_metrics() {
    let backend = serve("services: [{name: a, calls: [{to: b}]}, {name: b}]");
    for caller in ["web", &"x".repeat(600)] {
        let request = backend.call().header("stormbreak-caller", caller);
        assert_eq!(send(request).await.0, 200);
    }
    let hops = r#"stormbreak_caller_calls_total{mode="default",outcome="success"} 2"#;
    backend.wait_for_metric(hops).await;
    let requests = backend.stop(PATIENCE, "request").await;
    let callers = requests.iter().map(|line| line["hop"][0].clone());
    assert_eq!(callers.collect::<Value>(), json!(["a", "web", "a", null]));
}
