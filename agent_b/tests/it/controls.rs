use reqwest::Method;
use stormbreak_service::{Guard, wire};

use crate::{Backend, PATIENCE, parse, send};

#[tokio::test]
async fn faults_are_replaced_whole_and_hold_for_every_lane() {
    let backend = Backend::start("--failure-rate 0 --slow 1h..2h:4");
    assert_eq!(send(backend.call().header(wire::LANE, "old")).await.0, 200);
    let put = backend.put_faults(r#"{"failure_rate": "100%", "fail_with": 500}"#);
    let expected = r#"{"failure_rate":1.0,"slowdown":1.0,"fail_with":500}"#;
    assert_eq!(send(put).await, (200, expected.to_owned()));
    assert_eq!(
        send(backend.request(Method::GET, "/faults")).await.1,
        expected
    );
    for lane in ["old", "new"] {
        assert_eq!(send(backend.call().header(wire::LANE, lane)).await.0, 500);
    }
    send(backend.put_faults("{}")).await;
    assert_eq!(send(backend.call()).await.0, 200);

    let lines = backend.stop(PATIENCE, "disturbance").await;
    assert_eq!(lines[0]["slowdown"], 4.0);
    assert_eq!(lines[1]["failure_rate"], 1.0);
    assert_eq!(lines[2]["event"], "disturbance_end");
}

#[tokio::test]
async fn an_outage_outlasts_a_shorter_one_and_new_faults() {
    let backend = Backend::start("--failure-rate 0");
    for path in ["/outage?duration=1h", "/outage?duration=1us"] {
        assert_eq!(send(backend.request(Method::POST, path)).await.0, 200);
    }
    send(backend.put_faults("{}")).await;
    assert_eq!(send(backend.call()).await.0, 503);
}

#[tokio::test]
async fn a_bad_request_names_its_field_and_changes_nothing() {
    let backend = Backend::start("");
    let post = |path| backend.request(Method::POST, path);
    for (request, status, named) in [
        (
            backend.put_faults(r#"{"failure_rate": 30}"#),
            400,
            "failure_rate",
        ),
        (backend.put_faults(r#"{"slowdown": -1}"#), 400, "slowdown"),
        (backend.put_faults(r#"{"slowdwon": 2}"#), 400, "slowdwon"),
        (
            backend.put_faults(r#"{"fail_with": 200}"#),
            400,
            "fail_with",
        ),
        (
            backend.put_faults(r#"{"script": ["ok", null]}"#),
            400,
            "script[1]",
        ),
        (backend.put_faults("[]"), 400, "JSON object"),
        (post("/outage"), 400, "duration"),
        (post("/outage?duration=10"), 400, "duration"),
        (post("/outage?duration=99h"), 400, "duration"),
        (post("/outage?duration=1s&lane=a"), 400, "lane"),
        (post("/faults"), 405, "POST"),
        (post("/nowhere"), 404, "/nowhere"),
    ] {
        let (got, body) = send(request).await;
        let body: serde_json::Value = serde_json::from_str(&body).unwrap();
        assert_eq!(got, status, "{body}");
        assert!(body["error"].as_str().unwrap().contains(named), "{body}");
    }
    let faults = send(backend.request(Method::GET, "/faults")).await.1;
    assert_eq!(faults, r#"{"failure_rate":0.3,"slowdown":1.0}"#);
}

#[tokio::test]
async fn changes_need_the_token_and_the_agents_own_origin() {
    let backend = Backend::guarded("--failure-rate 0", &Guard::new(Some("s3cret"), &[]));
    let changes = || {
        let outage = backend.request(Method::POST, "/outage?duration=1h");
        [backend.put_faults(r#"{"failure_rate": 1}"#), outage]
    };
    for change in changes() {
        assert_eq!(send(change).await.0, 401);
    }
    for change in changes() {
        let foreign = change
            .bearer_auth("s3cret")
            .header("origin", "http://other.test");
        assert_eq!(send(foreign).await.0, 403);
    }
    for open in ["/call", "/faults", "/healthz", "/metrics"] {
        assert_eq!(send(backend.request(Method::GET, open)).await.0, 200);
    }
    for change in changes() {
        assert_eq!(send(change.bearer_auth("s3cret")).await.0, 200);
    }
}

#[test]
fn bad_flags_say_what_they_take() {
    for (flags, hint) in [
        ("--failure-rate 30", "30%"),
        ("--outage 20s..10s", "end after"),
        ("--slow 1s..2s", "factor"),
        ("--order random", "fresh-first"),
        ("--fail-with 200", "half-body"),
    ] {
        let error = parse(flags).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}
