use std::io::{ErrorKind, Read, Write};
use std::time::Duration;

use reqwest::Method;
use stormbreak_service::wire;

use crate::{Backend, PATIENCE, send};

#[tokio::test]
async fn any_method_is_served_and_logged_with_its_headers() {
    let backend = Backend::start("--failure-rate 0");
    let post = backend
        .request(Method::POST, "/call")
        .body(vec![0; 4 << 20]);
    assert_eq!(
        send(post).await,
        (200, r#"{"result":"success"}"#.to_owned())
    );
    let labelled = (backend
        .call()
        .header(wire::LANE, wire::encode_name("a \"b\"")))
    .header(wire::CALL, "c-1")
    .header(wire::ATTEMPT, 2);
    assert_eq!(send(labelled).await.0, 200);

    let lines = backend.stop(PATIENCE, "request").await;
    assert_eq!(lines.len(), 2);
    assert_eq!(lines[0]["lane"], "default");
    assert!(lines[0].get("attempt").is_none());
    assert_eq!(lines[1]["lane"], "a \"b\"");
    assert_eq!(lines[1]["call"], "c-1");
    assert_eq!(lines[1]["attempt"], 2);
}

#[tokio::test]
async fn three_in_ten_fail_by_default() {
    let backend = Backend::start("--seed 1");
    let mut failed = 0;
    for _ in 0..1000 {
        failed += u32::from(send(backend.call()).await.0 == 503);
    }
    assert!((250..350).contains(&failed), "{failed}");
}

#[tokio::test]
async fn a_script_runs_once_in_each_lane() {
    let backend = Backend::start("--failure-rate 0 --script fail,429 --retry-after 1500ms");
    for lane in ["a", "b"] {
        for (status, retry_after) in [(503, Some("2")), (429, Some("2")), (200, None)] {
            let response = backend
                .call()
                .header(wire::LANE, lane)
                .send()
                .await
                .unwrap();
            assert_eq!(response.status(), status);
            let header = response.headers().get("retry-after");
            assert_eq!(header.map(|value| value.to_str().unwrap()), retry_after);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_can_reset_cut_a_body_and_hang() {
    let backend = Backend::start("--script reset,half-body,hang");
    let exchange = |patience| {
        let mut stream = std::net::TcpStream::connect(backend.addr).unwrap();
        stream.set_read_timeout(Some(patience)).unwrap();
        stream
            .write_all(b"GET /call HTTP/1.1\r\nhost: b\r\n\r\n")
            .unwrap();
        let mut answer = String::new();
        stream
            .read_to_string(&mut answer)
            .map(|_| answer)
            .map_err(|error| error.kind())
    };
    assert_eq!(exchange(PATIENCE), Err(ErrorKind::ConnectionReset));
    let half = exchange(PATIENCE).unwrap();
    assert!(
        half.starts_with("HTTP/1.1 200") && half.contains("content-length: 20"),
        "{half}"
    );
    assert!(half.ends_with("\r\n\r\n{\"result\":"), "{half}");
    let hung = exchange(Duration::from_millis(200));
    assert!(
        matches!(hung, Err(ErrorKind::WouldBlock | ErrorKind::TimedOut)),
        "{hung:?}"
    );
}

#[tokio::test]
async fn a_caller_that_hangs_up_still_fills_its_lane_and_no_other() {
    let backend = Backend::start("--workers 1 --queue 0 --service-time 1h");
    let gone = tokio::spawn(backend.call().send());
    backend
        .wait_for_metric("stormbreak_backend_in_service{lane=\"default\"} 1")
        .await;
    gone.abort();
    tokio::spawn(backend.call().header(wire::LANE, "other").send());
    backend
        .wait_for_metric("stormbreak_backend_in_service{lane=\"other\"} 1")
        .await;

    let refused = backend.call().send().await.unwrap();
    assert_eq!(refused.status(), 503);
    assert!(refused.headers().contains_key(wire::QUEUE_FULL));
    let lines = backend.stop(Duration::ZERO, "request").await;
    let outcomes: Vec<_> = lines.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["queue_full", "dropped", "dropped"]);
}

#[tokio::test]
async fn with_drop_a_caller_that_hangs_up_frees_its_worker() {
    let backend = Backend::start("--workers 1 --service-time 1h --abandoned drop");
    let gone = tokio::spawn(backend.call().send());
    backend
        .wait_for_metric("stormbreak_backend_in_service{lane=\"default\"} 1")
        .await;
    gone.abort();
    backend
        .wait_for_metric("stormbreak_backend_in_service{lane=\"default\"} 0")
        .await;
    assert_eq!(
        backend.stop(PATIENCE, "request").await[0]["abandoned"],
        true
    );
}

#[tokio::test]
async fn lanes_and_headers_are_bounded() {
    let backend = Backend::start("--failure-rate 0");
    for lane in 1..256 {
        assert_eq!(send(backend.call().header(wire::LANE, lane)).await.0, 200);
    }
    for (header, value) in [
        (wire::LANE, "one-too-many".to_owned()),
        (wire::CALL, "x".repeat(2000)),
        (wire::ATTEMPT, "0".to_owned()),
    ] {
        let (status, body) = send(backend.call().header(&header, value)).await;
        assert_eq!(status, 400);
        assert!(body.contains(header.as_str()), "{body}");
    }
    assert_eq!(send(backend.call()).await.0, 200);
}

#[tokio::test]
async fn only_a_lane_with_a_shield_refuses_a_request_whose_time_is_up_and_it_logs_that() {
    let backend = Backend::start("--failure-rate 0");
    for (lane, status) in [("adaptive", 200), ("cooperative", 503)] {
        let late = backend.call().header("stormbreak-time-left-ms", 0);
        assert_eq!(send(late.header(wire::LANE, lane)).await.0, status);
    }
    let lines = backend.stop(Duration::ZERO, "request").await;
    let outcomes: Vec<_> = lines.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["success", "queue_full"]);
    assert!(lines[1]["abandoned"].is_null());
}
