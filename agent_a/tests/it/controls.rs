use std::process::Command;

use reqwest::Method;

use crate::process::{AGENT_A, AGENT_B, pair, send};

#[tokio::test]
async fn a_policy_changes_one_mode_and_keeps_its_other_settings() {
    let (caller, _backend) = pair("", "--failure-rate 1");
    let put = caller.request(Method::PUT, "/policy?mode=exponential");
    let (status, policy) = send(put.body(r#"{"max_attempts": 2}"#)).await;
    assert_eq!((status, policy["base"].as_str()), (200, Some("1ms")));
    assert_eq!(caller.get("/policy?mode=exponential").await, policy);
    assert_eq!(caller.get("/trigger?mode=exponential").await["attempts"], 2);
    assert_eq!(caller.get("/trigger?mode=immediate").await["attempts"], 5);
    assert_eq!(caller.wait_for(1, "policy").await[0]["policy"], policy);

    let metrics = caller.get("/metrics").await;
    for line in [
        r#"stormbreak_caller_attempts_total{mode="exponential",outcome="failure"} 2"#,
        r#"stormbreak_caller_stops_total{mode="immediate",reason="attempts_exhausted"} 1"#,
    ] {
        assert!(metrics.as_str().unwrap().contains(line), "{line}");
    }
}

#[tokio::test]
async fn telemetry_holds_the_recent_attempts_of_one_mode() {
    let (caller, _backend) = pair("", "--failure-rate 0");
    caller.get("/trigger?count=7&mode=istio-budget").await;
    // Only slots that have ended are told.
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    let used = caller.get("/telemetry?mode=istio-budget").await;
    let unused = caller.get("/telemetry?mode=dirb").await;
    let slots = |telemetry: &serde_json::Value| telemetry["slots"].as_array().unwrap().clone();
    assert!(
        slots(&used)
            .iter()
            .any(|slot| !slots(&unused).contains(slot))
    );
    assert_eq!(used["budget"]["percent"], 20.0);
    assert_eq!(used["budget"], unused["budget"]);
}

#[tokio::test]
async fn a_bad_request_names_its_field_and_starts_nothing() {
    let (caller, _backend) = pair("", "");
    let get = |path| caller.request(Method::GET, path);
    let put = |body| caller.request(Method::PUT, "/policy").body(body);
    for (request, named) in [
        (
            get("/trigger?count=0"),
            "count: takes a whole number from 1 to 10000",
        ),
        (get("/trigger?count=10001"), "count"),
        (get("/trigger?count=-1"), "count"),
        (get("/trigger?count=1&count=2"), "count"),
        (get("/trigger?mode=ful-jitter"), "full-jitter"),
        (get("/trigger?target=http://other.test"), "target"),
        (get("/telemetry?mode="), "mode"),
        (put(r#"{"max_attempts": 0}"#), "max_attempts"),
        (put(r#"{"base": 5}"#), "base"),
    ] {
        let (status, body) = send(request).await;
        assert_eq!(status, 400, "{body}");
        assert!(body["error"].as_str().unwrap().contains(named), "{body}");
    }
    caller.get("/trigger").await;
    assert_eq!(caller.wait_for(1, "call").await.len(), 1);
}

#[tokio::test]
async fn settings_need_the_token_and_load_needs_the_agents_own_origin() {
    let (caller, _backend) = pair("--admin-token s3cret", "");
    let put = || caller.request(Method::PUT, "/policy").body("{}");
    assert_eq!(send(put()).await.0, 401);
    assert_eq!(send(put().bearer_auth("s3cret")).await.0, 200);
    for method in [Method::GET, Method::POST] {
        let trigger = || caller.request(method.clone(), "/trigger");
        assert_eq!(
            send(trigger().header("sec-fetch-site", "cross-site"))
                .await
                .0,
            403
        );
        assert_eq!(
            send(trigger().header("origin", "http://other.test"))
                .await
                .0,
            403
        );
        assert_eq!(
            send(trigger().header("sec-fetch-site", "same-origin"))
                .await
                .0,
            200
        );
    }
}

#[test]
fn a_port_in_use_is_named_and_the_health_check_tells_who_is_up() {
    let (caller, backend) = pair("", "");
    for (binary, agent) in [(AGENT_A.as_ref(), caller), (AGENT_B.as_path(), backend)] {
        let addr = agent.addr.clone();
        let run = |flag: &[&str]| {
            let output = Command::new(binary)
                .args(["--addr", &addr])
                .args(flag)
                .output()
                .unwrap();
            (
                output.status.code(),
                String::from_utf8(output.stderr).unwrap(),
            )
        };
        let (code, error) = run(&[]);
        assert_eq!(code, Some(1));
        assert!(
            error.contains(&format!("cannot listen on {addr}")),
            "{error}"
        );
        assert_eq!(run(&["--health-check"]).0, Some(0));
        drop(agent);
        assert_eq!(run(&["--health-check"]).0, Some(1));
    }
}
