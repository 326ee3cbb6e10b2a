//! Access logs.

use std::time::Duration;

use serde_json::json;
use stormbreak_interop::import::Imported;

use crate::{imported, size};

/// When a request began in milliseconds, its status, how long it took, and its call's number.
type Request = (u64, u16, u64, u64);

/// A minute of 50 calls a second. Those from 20 s to `until` fail with `status`, three times each.
fn traffic(status: u16, until: u64) -> Vec<Request> {
    let call = |number: u64| {
        let (at, took) = (number * 20, if status == 503 { 40 } else { 1000 });
        match (20_000..until * 1000).contains(&at) {
            true => (0..3)
                .map(|attempt| (at + attempt * took, status, took, number))
                .collect(),
            false => vec![(at, 200, 40, number)],
        }
    };
    (0..3000)
        .flat_map(call)
        .filter(|request| request.0 < 60_000)
        .collect()
}

fn clock(ms: u64) -> String {
    format!("12:{:02}:{:02}", ms / 60_000, ms / 1000 % 60)
}

fn iso(ms: u64) -> String {
    format!("2026-03-01T{}.{:03}Z", clock(ms), ms % 1000)
}

fn envoy(&(at, status, took, id): &Request) -> String {
    format!(
        "[{}] \"GET /a HTTP/1.1\" {status} - 0 12 {took} {took} \"-\" \"a \"b\"c\" \"{id}\" \"pay\" \"10.0.0.1:80\"\n",
        iso(at)
    )
}

fn istio(request: &Request) -> String {
    envoy(request)
        .replace(" - 0 12", " - via_upstream - \"-\" 0 12")
        .replace('\n', " outbound|80||pay - default\r\n")
}

fn envoy_json(&(at, status, took, id): &Request) -> String {
    let line = json!({"start_time": iso(at), "response_code": status, "duration": took.to_string(),
        "request_id": id.to_string(), "upstream_service_time": null});
    format!("pod-1 | {line}\n")
}

fn nginx(&(at, status, took, _): &Request) -> String {
    format!(
        "10.0.0.1 - - [01/Mar/2026:{} +0000] \"GET /a HTTP/1.1\" {status} 12 \"-\" \"curl\"\n",
        clock(at + took)
    )
}

fn log(requests: &[Request], line: fn(&Request) -> String) -> String {
    requests.iter().map(line).collect()
}

fn window(imported: &Imported) -> (u64, u64) {
    let [fault] = &imported.scenario.faults[..] else {
        panic!("{}", imported.yaml);
    };
    (fault.from.as_secs(), fault.to.as_secs())
}

#[test]
fn each_of_envoys_forms_gives_the_calls_the_times_and_the_outage() {
    let requests = traffic(503, 30);
    let read = imported(log(&requests, envoy), "").unwrap();
    assert_eq!((size(&read), window(&read)), ((60.0, 3000.0), (20, 30)));
    let scenario = &read.scenario;
    assert_eq!(scenario.faults[0].failure_rate, Some(1.0));
    assert_eq!(
        (
            scenario.backend.service_time.mean_secs(),
            scenario.policy.max_attempts
        ),
        (0.04, 3)
    );
    assert!(read.notes.is_empty(), "{:?}", read.notes);
    let guessed = |key: &str| {
        read.yaml
            .lines()
            .any(|it| it.contains(key) && it.contains("# guessed"))
    };
    assert_eq!(
        ["workers:", "service_time:", "rate: 50", " to:"].map(guessed),
        [true, false, false, false]
    );
    for form in [istio, envoy_json] {
        assert_eq!(imported(log(&requests, form), "").unwrap().yaml, read.yaml);
    }
}

#[test]
fn a_storm_without_ids_keeps_its_rate_and_its_verdict() {
    let read = imported(log(&traffic(499, 60), nginx), "--workers 3 --queue 250").unwrap();
    assert!((size(&read).1 / 3000.0 - 1.0).abs() < 0.05, "{}", read.yaml);
    assert_eq!(window(&read).0, 20);
    assert!(
        read.notes[0].contains("cannot be told") && read.notes[1].contains("taken for retries")
    );
    assert!(read.yaml.contains("workers: 3\n"));
}

#[test]
fn a_queue_that_drains_after_a_storm_is_no_part_of_the_service_time() {
    let mut requests = traffic(504, 30);
    for (at, status, took, _) in &mut requests {
        if *status == 200 && (30_000..33_000).contains(at) {
            *took = 900;
        }
    }
    let yaml = imported(log(&requests, envoy), "").unwrap().yaml;
    assert!(yaml.contains("{kind: constant, value: 40ms}"), "{yaml}");
}

#[test]
fn given_the_workers_the_wait_for_one_is_no_part_of_the_service_time() {
    // With one worker, 50 calls a second that take 10 ms each are answered in 20 ms on average.
    let took = |number: u64| -20.0 * ((number * 37 % 100) as f64 / 100.0 + 0.005).ln();
    let requests: Vec<Request> = (0..3000)
        .map(|number| (number * 20, 200, took(number).round() as u64, number))
        .collect();
    for (flags, mean) in [("", 20), ("--workers 1000", 20), ("--workers 1", 10)] {
        let yaml = imported(log(&requests, envoy), flags).unwrap().yaml;
        let wanted = format!("{{kind: exponential, mean: {mean}ms}}");
        assert!(yaml.contains(&wanted), "{flags}: {yaml}");
    }
}

#[test]
fn a_rise_that_comes_before_the_failures_is_load_and_not_retries() {
    let mut requests = traffic(503, 0);
    let surge = (15_000..30_000).step_by(10);
    requests.extend(surge.map(|at| (at, if at < 20_000 { 200 } else { 503 }, 40, 0)));
    let (_, calls) = size(&imported(log(&requests, nginx), "").unwrap());
    assert!((calls - 4500.0).abs() < 5.0, "{calls}");
}

#[test]
fn an_id_that_is_passed_on_to_another_request_is_no_retry() {
    let text = log(&traffic(503, 0), envoy);
    let read = imported(text.clone() + &text.replace("GET /a", "GET /b"), "").unwrap();
    assert_eq!(size(&read).1, 6000.0);
    assert!(read.scenario.faults.is_empty() && read.notes[0].contains("No request id comes twice"));
}

#[test]
fn from_and_to_narrow_it() {
    let text = log(&traffic(503, 30), envoy);
    for flags in [
        "--from 10s --to 40s",
        "--from 2026-03-01T13:00:10+01:00 --to 2026-03-01T12:00:40",
    ] {
        let read = imported(&text, flags).unwrap();
        assert_eq!(
            (size(&read), window(&read)),
            ((30.0, 1500.0), (10, 20)),
            "{flags}"
        );
    }
    assert!(
        imported(&text, "--from 1h")
            .unwrap_err()
            .contains("span 2026-03-01T12:00:00Z to")
    );
    let far = text.clone() + &envoy(&(0, 200, 1, 0)).replace("2026", "2027");
    assert!(imported(&far, "").unwrap_err().contains("--from and --to"));
    assert_eq!(
        imported(&far, "--to 1m").unwrap().scenario.duration,
        Duration::from_secs(60)
    );
}

#[test]
fn other_lines_are_counted_and_other_files_are_named() {
    let text = format!("starting\n{}[2026-03-01T12:", log(&traffic(503, 30), envoy));
    assert!(
        imported(text, "").unwrap().notes[0].contains("2 lines were skipped. The first is line 1")
    );
    for (text, cause) in [
        (&b"hello\nworld"[..], "no Envoy or nginx"),
        (b"", "no Envoy"),
        (b"\x1f\x8b\x08", "gzip -dc"),
    ] {
        assert!(imported(text, "").unwrap_err().contains(cause));
    }
}

#[test]
fn what_else_a_sidecar_logs_is_left_out_or_named() {
    let calls = log(&traffic(503, 30), istio);
    let connection = istio(&(5, 0, 9, 0)).replace("GET /a HTTP/1.1", "- - -");
    let stream = istio(&(0, 200, 3_600_000, 9999)).replace("T12", "T11");
    let read = imported(format!("{stream}{calls}{}", connection.repeat(500)), "").unwrap();
    assert_eq!((size(&read), window(&read)), ((60.0, 3000.0), (20, 30)));
    assert!(
        read.yaml.contains("value: 40ms}\n  failure_rate: 0\n"),
        "{}",
        read.yaml
    );
    assert!(read.notes[0].contains("streams") && read.notes[1].contains("TCP"));

    let both = format!("{calls}{}", calls.replace("\"pay\"", "\"stock\""));
    assert!(imported(both, "").unwrap().notes[0].contains("pay (50%), stock (50%)"));
}

#[test]
fn long_answers_that_come_together_are_a_slowdown_and_no_streams() {
    let call = |at: u64| (at * 20, 200, if at / 200 == 5 { 25_000 } else { 40 }, at);
    let read = imported(log(&(0..3000).map(call).collect::<Vec<_>>(), envoy), "").unwrap();
    assert_eq!(window(&read), (20, 24));
}

#[test]
fn a_grpc_failure_counts_whatever_keys_a_shipper_adds() {
    let shipped = log(&traffic(503, 30), envoy_json)
        .replace(
            "\"response_code\":503",
            "\"response_code\":200,\"grpc_status\":\"Unavailable\"",
        )
        .replace("{\"", "{\"timestamp\":1,\"status\":\"info\",\"");
    assert_eq!(window(&imported(shipped, "").unwrap()), (20, 30));
}

#[test]
fn calls_whose_attempts_ran_out_give_the_failure_rate_of_an_attempt() {
    let call = |number: u64| {
        (
            number * 20,
            if number.is_multiple_of(8) { 503 } else { 200 },
            40,
            number,
        )
    };
    let calls = log(&(0..3000).map(call).collect::<Vec<_>>(), envoy);
    let read = imported(calls.replace("503 -", "503 URX"), "").unwrap();
    assert_eq!(read.scenario.backend.failure_rate, 0.5);
}

#[test]
fn failures_by_chance_are_no_incident() {
    // One in fifty fails, and now and then two come together.
    let call = |number: u64| {
        (
            number * 300,
            if number % 100 < 2 { 503 } else { 200 },
            40,
            number,
        )
    };
    let read = imported(log(&(0..10_000).map(call).collect::<Vec<_>>(), envoy), "").unwrap();
    assert_eq!(
        (
            read.scenario.faults.len(),
            read.scenario.backend.failure_rate
        ),
        (0, 0.02)
    );
}

#[test]
fn nginxs_request_time_is_told_from_its_other_times() {
    let timed = log(&traffic(503, 0), nginx).replace('\n', " uct=\"0.001\" rt=0.040\n");
    assert!(imported(timed, "").unwrap().yaml.contains("value: 40ms"));
}
