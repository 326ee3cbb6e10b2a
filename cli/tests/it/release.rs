//! What release 0.1.0 offered and wrote still holds. See `../released/README.md`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;

use crate::live::Background;
use crate::{run, stormbreak};

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

fn kept(file: &str) -> String {
    fs::read_to_string(Path::new(KEPT).join(file)).unwrap()
}

/// A command line that starts with the name of any of the three binaries.
fn command(line: &str) -> Command {
    let (name, arguments) = line.split_once(' ').unwrap();
    // Cargo names only this package's binary. Testing the workspace builds the agents beside it.
    let binary = Path::new(env!("CARGO_BIN_EXE_stormbreak"))
        .with_file_name(format!("{name}{}", env::consts::EXE_SUFFIX));
    if !binary.exists() {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "-p", name]);
        run(build.args((!cfg!(debug_assertions)).then_some("--release")));
    }
    let mut command = Command::new(binary);
    command.args(arguments.split_whitespace());
    command.current_dir(KEPT).env_remove("ADMIN_TOKEN");
    command
}

#[test]
fn every_command_and_flag_is_still_taken() {
    let (list, mut name) = (kept("flags.txt"), "");
    for line in list.lines() {
        let Some(line) = line.strip_prefix("  ") else {
            name = line;
            continue;
        };
        let (usage, variable) = line.split_once(" $").unwrap_or((line, ""));
        let (flag, choices) = usage.rsplit_once(' ').unwrap_or(("", usage));
        for choice in choices.split('|') {
            // All that stands before `--help` is parsed, and nothing runs.
            let line = format!("{name} {flag} {choice} --help");
            let ran = run(&mut command(&line));
            assert_eq!(ran.status, Some(0), "{line}: {}", ran.stderr);
        }
        if !variable.is_empty() {
            let help = run(&mut command(&format!("{name} -h"))).stdout;
            let flag = usage.split(' ').next().unwrap();
            let entry = help.split_once(&format!("  {flag} ")).unwrap().1;
            let entry = entry.split("  --").next().unwrap();
            let mut words = entry.split([' ', '=', ']']);
            assert!(words.any(|word| word == variable), "{name} {line}: {entry}");
        }
    }
}

#[test]
fn every_route_still_answers() {
    let mut up = command("stormbreak up --a-addr 127.0.0.1:0 --b-addr 127.0.0.1:0");
    let (_agents, greetings) = Background::start(up.args(["--failure-rate", "0"]), 2);
    for line in kept("routes.txt").lines() {
        let mut words = line.split(' ');
        let [agent, method, path, body] = [(); 4].map(|()| words.next().unwrap_or(""));
        let greeting = greetings.iter().find(|text| text.starts_with(agent));
        let address = greeting.unwrap().split('/').nth(2).unwrap();
        let mut stream = TcpStream::connect(address).unwrap();
        let headers = format!("host: {address}\r\ncontent-length: {}", body.len());
        let request = format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.0 2"), "{line}: {answer}");
    }
}

/// Every value of `then` is in `now`. Fields may be added, and sentences may be reworded.
fn assert_holds(then: &Value, now: Option<&Value>, path: &str) {
    let now = now.unwrap_or_else(|| panic!("{path} is gone"));
    match (then, now) {
        (Value::Object(fields), _) => {
            for (key, then) in fields {
                assert_holds(then, now.get(key), &format!("{path}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (index, then) in items.iter().enumerate() {
                assert_holds(then, others.get(index), &format!("{path}[{index}]"));
            }
        }
        (Value::String(sentence), Value::String(_)) if sentence.contains(' ') => {}
        _ => assert_eq!(then, now, "{path}"),
    }
}

fn assert_prints(arguments: &str, then: &str) {
    let out = tempfile::tempdir().unwrap();
    let mut command = stormbreak(Path::new(KEPT));
    command.args(arguments.split_whitespace()).arg("--json");
    if !arguments.starts_with("dirb control") {
        command.arg("--out").arg(out.path());
    }
    let ran = run(&mut command);
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    let [then, now] = [then, &ran.stdout].map(|text| serde_json::from_str(text).unwrap());
    assert_holds(&then, Some(&now), "");
}

#[test]
fn the_scenario_and_policy_give_the_same_summary() {
    let arguments = "sim scenario.yaml --policy policy.json --modes none,immediate,exponential,\
        full-jitter,equal-jitter,decorrelated-jitter,token-bucket,grpc-throttle,ratio-budget,\
        istio-budget,mine";
    assert_prints(arguments, &kept("sim.json"));
}

#[test]
fn the_logs_give_the_summary_of_their_run() {
    let summary = kept("live.json").replace(r#""engine":"live""#, r#""engine":"log""#);
    let arguments = "plot full-jitter.agent_a.jsonl full-jitter.agent_b.jsonl";
    assert_prints(arguments, &summary);
}

#[test]
fn stability_gives_the_same_answers() {
    let arguments = "stability scenario.yaml --modes full-jitter";
    assert_prints(arguments, &kept("stability.json"));
    let model = kept("../../../stability/tests/samples/model-v1.json");
    assert_prints("stability model --retry-budget 1 --from 7,4", &model);
}

#[test]
fn the_model_makes_the_same_decision_on_the_telemetry() {
    let agent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = agent.local_addr().unwrap();
    thread::spawn(move || {
        let (mut stream, _) = agent.accept().unwrap();
        let mut head = BufReader::new(&stream).lines();
        head.find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", kept("telemetry.json")).unwrap();
    });
    let flags = "--model model.json --decisions 1 --dry-run";
    let arguments = format!("dirb control http://{address} {flags}");
    assert_prints(&arguments, &kept("decision.json"));
}
