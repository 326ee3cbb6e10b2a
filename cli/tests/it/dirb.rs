//! `dirb`.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::live::Background;
use crate::{Ran, run, stormbreak};

const TOKEN: &str = "open-sesame";
const SMALL: &str = "
duration: 15s
faults: [{from: 5s, to: 10s, failure_rate: 0.5}]
clients: [{name: web, rate: 20}]
policy: {base: 10ms}
";

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = stormbreak(folder);
    command
        .args(arguments.split_whitespace())
        .env("ADMIN_TOKEN", TOKEN);
    command
}

fn here(arguments: &str) -> Command {
    command(Path::new("."), arguments)
}

fn json_of(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}{}", ran.stdout, ran.stderr))
}

/// Both agents, and agent_a's URL.
fn agents() -> (Background, String) {
    let mut up = here("up --a-addr 127.0.0.1:0 --b-addr 127.0.0.1:0 --base 1ms");
    let (agents, greetings) = Background::start(&mut up, 2);
    let url = greetings[1]
        .strip_prefix("agent_a is listening on ")
        .unwrap();
    (agents, url.to_owned())
}

fn budget_in_force(url: &str) -> Value {
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let mut stream = TcpStream::connect(address).unwrap();
    write!(
        stream,
        "GET /policy?mode=istio-budget HTTP/1.0\r\nhost: {address}\r\n\r\n"
    )
    .unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    let policy: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    policy["budget"].clone()
}

fn fallback() -> Value {
    json!({"kind": "concurrency", "percent": 20.0, "min_concurrency": 3})
}

/// Sends calls until the model has seen some. Telemetry shows them up to half a second late.
fn decide_under_load(url: &str, flags: &str) -> Value {
    let decision = (0..100).find_map(|_| {
        run(&mut here(&format!(
            "load {url} --triggers 1 --count 20 --mode istio-budget"
        )));
        sleep(Duration::from_millis(300));
        let round = json_of(&run(&mut here(&format!(
            "dirb control {url} --decisions 1 --json {flags}"
        ))));
        (round["fallback"].is_null() && round["problem"].is_null()).then_some(round)
    });
    decision.expect("the model is asked")
}

#[test]
fn control_moves_the_budget_of_a_running_agent() {
    let (_agents, url) = agents();
    assert_eq!(decide_under_load(&url, "--dry-run")["applied"], false);
    assert_eq!(budget_in_force(&url), fallback());

    let round = decide_under_load(&url, "");
    assert_ne!(round["budget"], fallback());
    assert_eq!(budget_in_force(&url), round["budget"]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_controller_hands_the_budget_back() {
    let (_agents, url) = agents();
    decide_under_load(&url, "");
    let (mut control, _first_decision) =
        Background::start(&mut here(&format!("dirb control {url} --istio")), 1);
    let id = control.0.id().to_string();
    Command::new("sh")
        .args(["-c", "kill -INT $0", &id])
        .status()
        .unwrap();
    assert_eq!(control.0.wait().unwrap().code(), Some(0));
    assert_eq!(budget_in_force(&url), fallback());
}

#[test]
fn control_stops_at_a_wrong_token() {
    let (_agents, url) = agents();
    let ran =
        run(here(&format!("dirb control {url} --decisions 3")).env("ADMIN_TOKEN", "wrong-token"));
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stderr.contains("ADMIN_TOKEN") && !ran.stderr.contains("wrong-token"),
        "{}",
        ran.stderr
    );
}

#[test]
fn control_falls_back_when_the_agent_does_not_answer() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let ran = run(&mut here(&format!(
        "dirb control http://{address} --decisions 1 --dry-run --istio"
    )));
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stderr.contains("fallback: no telemetry"),
        "{}",
        ran.stderr
    );
    let budget = &json_of(&ran)["spec"]["trafficPolicy"]["retryBudget"];
    assert_eq!(*budget, json!({"percent": 20.0, "minRetryConcurrency": 3}));
}

#[test]
fn eval_explain_and_sim_report_on_a_scenario_file() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("small.yaml"), SMALL).unwrap();
    let json = |arguments: &str| json_of(&run(&mut command(folder, arguments)));

    let evaluation = json("dirb eval small.yaml --runs 2 --json");
    let suite = &evaluation["suites"][0];
    assert_eq!(suite["static_settings"].as_array().unwrap().len(), 36);
    let names: Vec<_> = suite["overall"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["name"])
        .collect();
    assert_eq!(
        names,
        [
            "no-budget",
            "static",
            "best-static",
            "rule",
            "model",
            "on-envoy"
        ]
    );
    let explanation = json("dirb explain small.yaml --runs 2 --json");
    assert_eq!(
        explanation["success_rate"],
        suite["overall"][4]["success_rate"]
    );
    json("sim small.yaml --modes dirb --json");

    for picture in [
        "dirb/eval/actions-small.png",
        "dirb/explain/features.png",
        "sim/small/budget.png",
    ] {
        assert!(
            fs::read(folder.join("results").join(picture))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
    }
}

#[test]
fn bad_input_is_refused_by_name_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("cut.json"),
        r#"{"format":"stormbreak-dirb-model","ver"#,
    )
    .unwrap();
    let without_trainer = (!cfg!(feature = "train")).then_some(("dirb train", "--features train"));
    let cases = [
        ("dirb eval --model cut.json", "cut.json: damaged model file"),
        ("dirb explain --model absent.json", "absent.json"),
        ("dirb eval --runs 0", "--runs"),
        ("dirb eval --seed 9223372036854775807", "kept for training"),
        (
            "dirb eval partial --set clients.web.mode=none",
            "no budget to steer",
        ),
        ("dirb eval partial cascade", "`cascade` has 3"),
        ("dirb explain routes", "the callers of one service"),
        ("dirb explain herd --runs 1", "no decision"),
        ("dirb train --gamma 1", "--gamma"),
        ("dirb train --delta 700ms", "delta window"),
        (
            "dirb train --resume somewhere --seed 2",
            "cannot be used with",
        ),
        ("dirb control not-a-url", "agent_a's address"),
    ];
    for (arguments, cause) in cases.into_iter().chain(without_trainer) {
        let ran = run(&mut command(folder.path(), arguments));
        assert_eq!(ran.status, Some(2), "{arguments}: {}", ran.stderr);
        assert!(ran.stderr.contains(cause), "{arguments}: {}", ran.stderr);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
