//! A small log whose figures can be worked out by hand, and ways to read it.

mod figures;
mod forms;
mod graphs;
mod limits;

use serde_json::{Value, json};
use stormbreak_measure::line::Timestamp;
use stormbreak_measure::parse::{ParseError, Parsed, Parser};
use stormbreak_measure::summary::ModeSummary;

fn at(ms: i64) -> Timestamp {
    Timestamp::from_micros(1_772_366_400_000_000 + ms * 1_000)
}

fn line(ms: i64, event: &str, fields: Value) -> String {
    let mut line = json!({"version": 1, "timestamp": at(ms), "event": event});
    (line.as_object_mut().unwrap()).extend(fields.as_object().unwrap().clone());
    line.to_string()
}

fn request(ms: i64, lane: &str, attempt: Option<u32>, outcome: &str) -> String {
    let fields = json!({
        "lane": lane, "attempt": attempt, "queue_depth": 3, "latency_us": 4_000, "outcome": outcome,
    });
    line(ms, "request", fields)
}

fn call(start: i64, end: i64, lane: &str, attempts: u32, outcome: &str) -> String {
    let fields = json!({
        "lane": lane, "client": "web", "call": format!("c-{start}"), "start": at(start),
        "attempts": attempts, "outcome": outcome,
        "stop": (outcome == "failure").then_some("attempts_exhausted"),
    });
    line(end, "call", fields)
}

/// agent_a's and agent_b's lines for 12 s of ten calls a second, from `origin`. The backend is down
/// from 2 s to 4 s, and each of the 20 calls that start then fails twice, 50 ms apart.
fn logs(lane: &str, origin: i64) -> (Vec<String>, Vec<String>) {
    let run = json!({
        "lane": lane, "scenario": "sample", "seed": 7, "duration_us": 12_000_000,
        "lanes": ["zebra", "none"], "clients": ["web"],
    });
    let outage = json!({"lane": lane, "to": at(origin + 4_000), "failure_rate": 1.0});
    let mut caller = vec![
        line(origin, "run", run),
        line(
            origin,
            "policy",
            json!({"lane": lane, "policy": {"max_attempts": 2}}),
        ),
        line(origin + 2_000, "disturbance", outage),
    ];
    let mut backend = caller.clone();
    for offset in (0..12_000).step_by(100) {
        let down = (2_000..4_000).contains(&offset);
        let (attempts, outcome) = if down { (2, "failure") } else { (1, "success") };
        let start = origin + offset;
        let sent = |attempt: u32| start + i64::from(attempt - 1) * 50;
        for attempt in 1..=attempts {
            backend.push(request(sent(attempt), lane, Some(attempt), outcome));
            let fields = json!({
                "lane": lane, "client": "web", "call": "c", "attempt": attempt,
                "latency_us": 5_000, "outcome": outcome,
            });
            caller.push(line(sent(attempt) + 5, "attempt", fields));
        }
        if down {
            let wait = json!({"lane": lane, "call": "c", "attempt": 1, "wait_us": 45_000});
            caller.push(line(start + 5, "wait", wait));
        }
        caller.push(call(start, sent(attempts) + 5, lane, attempts, outcome));
    }
    (caller, backend)
}

fn both() -> Vec<String> {
    let (caller, backend) = logs("zebra", 0);
    [caller, backend].concat()
}

fn parse_files(files: &[impl AsRef<[u8]>]) -> Result<Parsed, ParseError> {
    let mut parser = Parser::default();
    for file in files {
        parser.feed("test.log", file.as_ref())?;
    }
    parser.finish()
}

fn parse(lines: &[String]) -> Result<Parsed, ParseError> {
    parse_files(&[lines.join("\n")])
}

fn only_mode(lines: &[String]) -> ModeSummary {
    let [mode] = parse(lines)
        .unwrap()
        .results
        .summary
        .modes
        .try_into()
        .unwrap();
    mode
}
