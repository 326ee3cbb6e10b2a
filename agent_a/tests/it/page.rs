//! The routes that the page uses. The page itself is tried in a browser, by `.ci/checks/browser`.

use std::process::Command;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::process::{AGENT_A, Agent, pair, send};

async fn order(caller: &Agent, body: Value) -> (u16, Value) {
    send(caller.request(Method::POST, "/load").body(body.to_string())).await
}

async fn totals(caller: &Agent, mode: &str) -> Value {
    let status = caller.get("/load").await;
    let modes = status["modes"].as_array().unwrap();
    modes.iter().find(|m| m["name"] == mode).unwrap()["totals"].clone()
}

#[tokio::test]
async fn a_burst_is_counted_in_each_of_its_modes_and_no_other() {
    let (caller, _backend) = pair("", "--failure-rate 1");
    let burst = json!({ "modes": ["no_retry", "immediate"], "count": 4 });
    assert_eq!(order(&caller, burst).await.0, 200);
    caller.wait_for(8, "call").await;
    let failed = |calls: u32, retries: u32| {
        json!({
            "calls": calls, "succeeded": 0, "failed": calls,
            "first_attempts": calls, "retries": retries,
        })
    };
    assert_eq!(totals(&caller, "none").await, failed(4, 0));
    assert_eq!(totals(&caller, "immediate").await, failed(4, 16));
    assert_eq!(totals(&caller, "exponential").await, failed(0, 0));
}

#[tokio::test]
async fn a_steady_load_replaces_the_last_and_stops_by_itself_or_when_told() {
    let (caller, _backend) = pair("", "--failure-rate 0");
    let long = json!({ "modes": ["none", "immediate"], "rate": 50, "duration": "10m" });
    assert_eq!(order(&caller, long.clone()).await.1["steady"]["rate"], 50.0);
    caller.wait_for(10, "call").await;
    order(&caller, json!({ "rate": 1, "duration": "50ms" })).await;
    for _ in 0..600 {
        if caller.get("/load").await["steady"].is_null() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert!(caller.get("/load").await["steady"].is_null());

    // Were the first load still running, it would add about 25.
    let ahead = totals(&caller, "none").await["calls"].as_u64().unwrap();
    tokio::time::sleep(Duration::from_millis(500)).await;
    let later = totals(&caller, "none").await["calls"].as_u64().unwrap();
    assert!(later < ahead + 10, "{ahead}, then {later}");

    order(&caller, long).await;
    let (status, stopped) = send(caller.request(Method::DELETE, "/load")).await;
    assert_eq!((status, &stopped["steady"]), (200, &Value::Null));
}

#[tokio::test]
async fn a_bad_order_names_its_field_and_starts_nothing() {
    let (caller, _backend) = pair("", "");
    for (body, named) in [
        (json!({}), "`rate`"),
        (json!({ "rate": 1, "count": 1 }), "`count`"),
        (json!({ "rate": 0 }), "rate"),
        (json!({ "rate": 1001 }), "at most 1000"),
        (json!({ "rate": 1, "duration": "11m" }), "up to 600s"),
        (json!({ "rate": 1, "duration": 5 }), "duration"),
        (json!({ "count": 10_001 }), "count"),
        (json!({ "count": 1, "modes": [] }), "at least one"),
        (json!({ "count": 1, "modes": ["none", "nome"] }), "nome"),
        (json!({ "count": 1, "modes": ["none", "NONE"] }), "twice"),
        (json!({ "count": 1, "size": 2 }), "size"),
    ] {
        let (status, answer) = order(&caller, body).await;
        assert_eq!(status, 400, "{answer}");
        assert!(
            answer["error"].as_str().unwrap().contains(named),
            "{answer}"
        );
    }
    assert_eq!(totals(&caller, "none").await["calls"], 0);
    assert_eq!(totals(&caller, "full-jitter").await["calls"], 0);
}

#[tokio::test]
async fn fault_controls_reach_the_backend_and_its_answers_come_back() {
    let (caller, backend) = pair("", "");
    let faults = json!({ "failure_rate": 0.0, "slowdown": 1.0, "capacity": 1000 });
    let put = |body: String| send(caller.request(Method::PUT, "/faults").body(body));
    let post = |path| send(caller.request(Method::POST, path));
    assert_eq!(put(faults.to_string()).await, (200, faults.clone()));
    assert_eq!(backend.get("/faults").await, faults);
    assert_eq!(caller.get("/faults").await, faults);
    assert_eq!(put(r#"{"capacity": 0}"#.into()).await.0, 400);
    assert_eq!(post("/slowdown?duration=1s&factor=0").await.0, 400);

    assert_eq!(post("/slowdown?duration=1h&factor=2").await.0, 200);
    assert_eq!(post("/outage?duration=1h").await.0, 200);
    let logged = backend.wait_for(2, "disturbance").await;
    assert_eq!(logged[0]["slowdown"], 2.0);
    assert_eq!(caller.get("/trigger?mode=none").await["failed"], 1);

    let addr = backend.addr.clone();
    drop(backend);
    let (status, answer) = post("/outage?duration=1s").await;
    assert_eq!(status, 502);
    assert!(
        answer["error"].as_str().unwrap().contains(&addr),
        "{answer}"
    );
}

#[tokio::test]
async fn a_capacity_bounds_the_queue_until_it_is_lifted() {
    let (caller, backend) = pair("", "");
    let put = |body| send(backend.request(Method::PUT, "/faults").body(body));
    put(r#"{"capacity": 1, "slowdown": 1000000}"#).await;
    order(&caller, json!({ "modes": ["none"], "count": 20 })).await;
    // 10 are in service, and 3 wait.
    let refused = caller.wait_for(7, "attempt").await;
    assert!(refused.iter().all(|line| line["outcome"] == "queue_full"));
    put("{}").await;
    caller.wait_for(20, "call").await;
    let burst = caller.get("/trigger?count=50&mode=none").await;
    assert_eq!(burst["succeeded"], 50);
}

#[tokio::test]
async fn a_target_that_is_not_a_backend_of_ours_gets_no_controls() {
    let (_, backend) = pair("", "");
    let flags = format!("--target http://{}/healthz", backend.addr);
    let caller = Agent::start(Command::new(AGENT_A), &flags);
    let put = caller.request(Method::PUT, "/faults").body("{}");
    assert_eq!(send(put).await.0, 409);
    assert_eq!(backend.get("/faults").await["failure_rate"], 0.3);
}

#[tokio::test]
async fn every_control_needs_the_token_and_the_agents_own_origin() {
    let (caller, backend) = pair("--admin-token s3cret", "--admin-token s3cret");
    for (agent, method, path, body) in [
        (&caller, Method::POST, "/load", r#"{"count": 1}"#),
        (&caller, Method::DELETE, "/load", ""),
        (&caller, Method::PUT, "/faults", "{}"),
        (&caller, Method::POST, "/outage?duration=1s", ""),
        (&caller, Method::POST, "/slowdown?duration=1s", ""),
        (&backend, Method::POST, "/slowdown?duration=1s", ""),
    ] {
        let bare = || agent.request(method.clone(), path).body(body);
        let signed = || bare().bearer_auth("s3cret");
        let foreign = signed().header("sec-fetch-site", "cross-site");
        assert_eq!(send(bare()).await.0, 401, "{path}");
        assert_eq!(send(foreign).await.0, 403, "{path}");
        assert_eq!(send(signed()).await.0, 200, "{path}");
    }
}
