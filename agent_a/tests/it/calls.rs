use std::collections::HashSet;

use reqwest::Method;
use serde_json::json;
use stormbreak_measure::line::Timestamp;

use crate::process::{pair, send};

#[tokio::test]
async fn a_success_is_not_retried() {
    let (caller, backend) = pair("", "--failure-rate 0");
    let answer = caller.get("/trigger").await;
    assert_eq!(answer["mode"], "full-jitter");
    for (field, expected) in [
        ("count", 1),
        ("succeeded", 1),
        ("failed", 0),
        ("attempts", 1),
    ] {
        assert_eq!(answer[field], expected, "{field}");
    }
    assert_eq!(
        backend.wait_for(1, "request").await[0]["call"],
        answer["calls"][0]["id"]
    );
}

#[tokio::test]
async fn five_failures_end_in_the_last_one() {
    let (caller, _backend) = pair("", "--script 503,503,503,503,502,ok");
    let call = &caller.get("/trigger?mode=Equal_Jitter").await["calls"][0];
    assert_eq!(call["attempts"], 5);
    assert_eq!(call["status"], 502);
    assert_eq!(call["stop"], "attempts_exhausted");
    assert_eq!(caller.wait_for(1, "call").await[0]["lane"], "equal-jitter");
    assert_eq!(
        (caller.lines("attempt").len(), caller.lines("wait").len()),
        (5, 4)
    );
}

#[tokio::test]
async fn a_permanent_failure_cancels_the_attempts_beside_it() {
    let (caller, _backend) = pair(
        "--max-attempts 2 --attempt-timeout 1h --deadline 1h",
        "--script hang,404",
    );
    let eager = caller.request(Method::PUT, "/policy?mode=hedged");
    assert_eq!(
        send(eager.body(r#"{"hedge": {"after": "20ms"}}"#)).await.0,
        200
    );
    let call = &caller.get("/trigger?mode=hedged").await["calls"][0];
    assert_eq!(
        (&call["status"], &call["error"]),
        (&json!(404), &json!("404 Not Found"))
    );
    let attempts = caller.wait_for(2, "attempt").await;
    let outcomes: Vec<_> = attempts.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["failure", "cancelled"]);
}

#[tokio::test]
async fn resets_cut_bodies_and_hangs_are_retried_and_told_apart() {
    let flags = "--failure-rate 0 --script reset,half-body,hang";
    let (caller, _backend) = pair("--attempt-timeout 3s", flags);
    assert_eq!(caller.get("/trigger").await["succeeded"], 1);
    let attempts = caller.wait_for(4, "attempt").await;
    let outcomes: Vec<_> = attempts.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(
        outcomes,
        ["connection", "connection", "timed_out", "success"]
    );
}

#[tokio::test]
async fn requests_and_their_peak_stay_within_bounds() {
    let (caller, backend) = pair("--base 200ms --max-attempts 3", "--failure-rate 1");
    assert_eq!(
        caller.get("/trigger?count=100&mode=exponential").await["attempts"],
        300
    );
    let requests = backend.wait_for(300, "request").await;
    let distinct: HashSet<_> = requests
        .iter()
        .map(|line| (&line["call"], &line["attempt"]))
        .collect();
    assert_eq!((requests.len(), distinct.len()), (300, 300));

    // No call can come back within its wait, so no 100 ms holds more than one request of each.
    let stamp = |line: &serde_json::Value| line["timestamp"].as_str().unwrap().parse::<Timestamp>();
    let mut arrivals: Vec<_> = requests
        .iter()
        .map(|line| stamp(line).unwrap().as_micros())
        .collect();
    arrivals.sort_unstable();
    assert!(arrivals.windows(101).all(|run| run[100] - run[0] > 100_000));
}

#[tokio::test]
async fn an_unreachable_backend_is_named() {
    let (caller, backend) = pair("", "");
    let addr = backend.addr.clone();
    drop(backend);
    let answer = caller.get("/trigger").await;
    let call = &answer["calls"][0];
    assert_eq!(
        (&call["status"], &call["attempts"]),
        (&json!(null), &json!(5))
    );
    let error = call["error"].as_str().unwrap();
    assert!(
        error.starts_with(&format!("cannot reach http://{addr}")),
        "{error}"
    );
}

#[cfg(feature = "peers")]
#[tokio::test]
async fn peers_keep_to_the_attempt_limit_and_can_succeed() {
    let (caller, backend) = pair(
        "--max-attempts 3",
        "--failure-rate 0 --script 503,503,503,503",
    );
    for mode in ["reqwest-retry", "backoff"] {
        for (attempts, stop) in [(3, "attempts_exhausted"), (2, "success")] {
            let call = &caller.get(&format!("/trigger?mode={mode}")).await["calls"][0];
            assert_eq!(
                (&call["attempts"], &call["stop"]),
                (&json!(attempts), &json!(stop))
            );
        }
    }
    assert_eq!(backend.wait_for(10, "request").await.len(), 10);
}

#[cfg(not(feature = "peers"))]
#[tokio::test]
async fn a_peer_names_the_feature_that_it_needs() {
    let (caller, _backend) = pair("", "");
    let request = caller.request(reqwest::Method::GET, "/trigger?mode=backoff");
    let (status, body) = crate::process::send(request).await;
    assert_eq!(status, 400);
    assert!(body["error"].as_str().unwrap().contains("--features peers"));
}
