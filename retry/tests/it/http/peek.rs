//! A classifier that reads the start of the body.

use std::sync::{Arc, Mutex};

use http::Method;
use stormbreak::StopReason::{NotRepeatable, NotRetryable};
use stormbreak::Verdict;
use stormbreak::http::Retry;

use super::client::{Answer, Via};
use super::server::{Reply, Server, chunked, events, status};
use crate::{PATIENCE, quick};

through_each_adapter!(
    a_spent_quota_is_final_and_its_body_is_whole,
    a_stream_that_opens_with_an_error_is_retried,
    a_post_is_repeated_for_its_body_only_as_a_refusal,
    the_classifier_sees_no_more_than_the_limit,
    a_stream_is_returned_after_its_first_event,
    a_body_that_stalls_is_judged_on_what_came,
    a_body_that_breaks_off_is_a_broken_connection,
);

fn by_body() -> Retry {
    let retry = Retry::new(quick(3).build().unwrap()).peek_body(256);
    retry.classify(|reply| match String::from_utf8_lossy(reply.body()) {
        text if text.contains("quota") => Some(Verdict::permanent()),
        text if text.contains("overloaded") => Some(Verdict::throttled()),
        text if text.contains("crashed") => Some(Verdict::transient()),
        _ => None,
    })
}

/// What a classifier sees of the only reply, and what the caller gets.
async fn peek(via: Via, limit: usize, server: &Server) -> (String, Answer) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&seen);
    let retry = Retry::new(quick(1).build().unwrap()).peek_body(limit);
    let client = via.with(retry.classify(move |reply| {
        noted.lock().unwrap().extend(reply.body());
        None
    }));
    let answer = tokio::time::timeout(PATIENCE, client.get(&server.url())).await;
    let seen = String::from_utf8(seen.lock().unwrap().clone()).unwrap();
    (seen, answer.unwrap())
}

async fn a_spent_quota_is_final_and_its_body_is_whole(via: Via) {
    let spent = format!("no quota{}", ".".repeat(100_000));
    let server = Server::start([status(429).body("slow down"), status(429).body(&spent)]);
    let answer = via.with(by_body()).get(&server.url()).await;
    assert_eq!(answer.summary(), (Some(429), 2, Some(NotRetryable)));
    assert_eq!(answer.text().await.unwrap(), spent);
}

async fn a_stream_that_opens_with_an_error_is_retried(via: Via) {
    for retry in [by_body(), by_body().buffer_responses(4)] {
        let server = Server::start([
            events(&[": ping\n\n", "event: error\ndata: over", "loaded\n\n"]),
            events(&["data: a\n\ndata: overloaded\n\n", "data: c\n\n", ""]),
        ]);
        let answer = via.with(retry).get(&server.url()).await;
        assert_eq!(answer.summary(), (Some(200), 2, None));
        let text = answer.text().await.unwrap();
        assert_eq!(text, "data: a\n\ndata: overloaded\n\ndata: c\n\n");
        server.hung_up_on(1).await;
    }
}

async fn a_post_is_repeated_for_its_body_only_as_a_refusal(via: Via) {
    let sent_once = (Some(200), 1, Some(NotRepeatable));
    for (first, opt_in, expected) in [
        ("data: overloaded\n\n", true, (Some(200), 2, None)),
        ("data: overloaded\n\n", false, sent_once),
        ("data: crashed\n\n", true, sent_once),
    ] {
        let server = Server::start([events(&[first]), events(&["data: a\n\n"])]);
        let client = via.with(by_body().retry_refused(opt_in));
        let answer = client.request(Method::POST, &server.url()).send().await;
        assert_eq!(answer.summary(), expected, "{first}");
    }
}

async fn the_classifier_sees_no_more_than_the_limit(via: Via) {
    for (limit, expected) in [(0, ""), (3, "abc"), (6, "abcdef"), (usize::MAX, "abcdef")] {
        for reply in [
            status(200).body("abcdef"),
            chunked(400, "application/json", &["abcdef", ""]),
            events(&["ab", "cd", "ef", ""]),
        ] {
            let server = Server::start([reply]);
            let (seen, answer) = peek(via, limit, &server).await;
            assert_eq!(seen, expected);
            assert_eq!(answer.text().await.unwrap(), "abcdef");
        }
    }
}

async fn a_stream_is_returned_after_its_first_event(via: Via) {
    let lines = |chunks| chunked(200, "Application/X-NDJSON", chunks);
    for (reply, expected) in [
        (
            events(&["data: a\n", "data: b\n\nda"]),
            "data: a\ndata: b\n\n",
        ),
        (
            events(&["data: a\r", "\nid: 1\r\n\r\n"]),
            "data: a\r\nid: 1\r\n\r",
        ),
        (events(&["\u{feff}data: a\r\r"]), "\u{feff}data: a\r\r"),
        (
            events(&["retry: 5\n\n", "data\n\n"]),
            "retry: 5\n\ndata\n\n",
        ),
        (lines(&["\n{", "}\n{}\n"]), "\n{}\n"),
    ] {
        assert_eq!(peek(via, 256, &Server::start([reply])).await.0, expected);
    }
}

async fn a_body_that_stalls_is_judged_on_what_came(via: Via) {
    let server = Server::start([Reply::EndlessBody]);
    let (seen, answer) = peek(via, 256, &server).await;
    assert_eq!((&*seen, answer.summary().0), ("x", Some(503)));
}

async fn a_body_that_breaks_off_is_a_broken_connection(via: Via) {
    let server = Server::start([Reply::HalfBody, Reply::HalfBody, status(200)]);
    let client = via.with(by_body().retry_refused(true));
    let answer = client.request(Method::POST, &server.url()).send().await;
    assert_eq!(answer.summary(), (None, 1, Some(NotRepeatable)));
    let answer = client.get(&server.url()).await;
    assert_eq!(answer.summary(), (Some(200), 2, None));
}
