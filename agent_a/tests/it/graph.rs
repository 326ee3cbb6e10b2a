//! A process for each service of a chain, as under Compose.

use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::process::{AGENT_A, AGENT_B, Agent, caller_of, send};

const CHAIN: &str = "
duration: 1s
policy: {max_attempts: 3, base: 1ms, attempt_timeout: 5m, deadline: 5m}
clients: [{name: web, rate: 1, to: shop, policy: {max_attempts: 2}}]
services:
  - {name: shop, calls: [{to: d&b, policy: {max_attempts: 4}}, {to: mail, optional: true}]}
  - {name: d&b, workers: 2, service_time: {kind: constant, value: 1ms}}
  - {name: mail}
";

#[tokio::test]
async fn agent_a_calls_a_chain_and_reaches_each_service_that_it_was_given() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, CHAIN).unwrap();
    let with_scenario = |mut command: Command| {
        command.arg("--scenario").arg(file.path());
        command
    };
    let agent_b = || with_scenario(Command::new(&*AGENT_B));
    let db = Agent::start(agent_b(), "--service d&b");
    let mail = Agent::start(agent_b(), "--service mail");
    let to_db = format!("--peer d&b={}", db.addr);

    let refused = agent_b().args(to_db.split(' ')).output().unwrap();
    let error = String::from_utf8(refused.stderr).unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(error.contains("needs --peer mail=URL"), "{error}");

    let mut to_target = with_scenario(Command::new(AGENT_A));
    let refused = to_target
        .arg(format!("--peer=shop={}", db.addr))
        .output()
        .unwrap();
    let error = String::from_utf8(refused.stderr).unwrap();
    assert!(error.contains("give its address as --target"), "{error}");

    let shop = Agent::start(agent_b(), &format!("{to_db},mail={}", mail.addr));
    let caller = Agent::start(
        caller_of(&shop, with_scenario(Command::new(AGENT_A))),
        &to_db,
    );
    assert_eq!(caller.get("/trigger").await["succeeded"], 1);

    let post = |path| send(caller.request(Method::POST, path));
    assert_eq!(post("/outage?duration=1h&service=d%26b").await.0, 200);
    assert_eq!(db.wait_for(1, "disturbance").await[0]["service"], "d&b");
    assert_eq!(post("/outage?duration=1h&service=mail").await.0, 409);
    assert_eq!(post("/outage?duration=1h&service=other").await.0, 400);

    let change = caller.request(Method::PUT, "/policy?mode=immediate");
    let (_, settings) = send(change.body(r#"{"cap": "5s"}"#)).await;
    assert_eq!(settings["max_attempts"], 2);
    assert_eq!(caller.get("/trigger?mode=immediate").await["attempts"], 2);
    let last = |lines: Vec<Value>| lines.into_iter().next_back().unwrap();
    // Each of the two lanes has three hops, and the change writes the first again.
    let changed = last(caller.wait_for(7, "hop").await);
    assert_eq!(
        json!([changed["index"], changed["own"], changed["policy"]["cap"]]),
        json!([0, true, "5s"])
    );
    assert_ne!(
        last(caller.wait_for(2, "policy").await)["policy"]["cap"],
        "5s"
    );
    let told = db.wait_for(3, "service").await;
    let own = told[..3].iter().map(|line| line["own"].clone());
    assert_eq!(own.collect::<Value>(), json!([null, true, null]));

    let services = &caller.get("/services").await["services"];
    assert_eq!(services[0]["calls"], json!(["d&b", "mail"]));
    assert_eq!(services[0]["lanes"]["immediate"]["requests"], 2);
    assert_eq!(services[1]["capacity"], 2000.0);
    assert_eq!(
        services[1]["lanes"]["immediate"],
        json!({"requests": 8, "retries": 6, "failed": 8, "queue_depth": 0, "in_service": 0})
    );
    assert!(services[2]["error"].as_str().unwrap().contains("--peer"));
    assert!(services[2].get("lanes").is_none());
    drop(db);
    let error = &caller.get("/services").await["services"][1]["error"];
    assert!(error.as_str().unwrap().contains("cannot reach"), "{error}");
}

#[tokio::test]
async fn one_backend_is_no_list_of_services() {
    let (caller, _backend) = crate::process::pair("", "");
    assert_eq!(caller.get("/services").await, json!({"services": []}));
}

#[tokio::test]
async fn one_service_keeps_its_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let scenario = "{duration: 1s, clients: [{rate: 1}], services: [{name: db}]}";
    std::fs::write(&file, scenario).unwrap();
    let backend = Agent::start(Command::new(&*AGENT_B), "");
    let mut command = Command::new(AGENT_A);
    command.arg("--scenario").arg(file.path());
    let caller = Agent::start(caller_of(&backend, command), "");
    assert_eq!(caller.get("/faults?service=db").await["slowdown"], 1.0);
}
