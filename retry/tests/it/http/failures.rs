//! What counts as a failure, and what the caller learns of it.

use std::io;

use http::StatusCode;
use stormbreak::StopReason::{AttemptsExhausted, GateFull, NotRetryable};
use stormbreak::http::Retry;
use stormbreak::{EventKind, Gate, Verdict};

use super::client::Via;
use super::server::{ClosedPort, Reply, Server, status};
use crate::{Journal, ms, quick};

through_each_adapter!(
    each_status_gets_its_verdict,
    an_invalid_url_gets_one_attempt,
    a_timeout_is_known_as_one,
    the_original_error_is_the_source,
    a_discarded_response_is_the_cause_if_its_retry_is_never_sent,
    a_classifier_changes_what_is_retried,
    the_attempt_number_is_sent_only_on_request,
);

async fn each_status_gets_its_verdict(via: Via) {
    let asking_for_time = status(503).header("retry-after", "0.001");
    let plain = [
        (&[200, 204, 304][..], "success", 1),
        (&[400, 401, 403, 404, 409, 501, 505], "permanent", 1),
        (&[500, 502, 503, 504], "transient", 2),
        (&[429], "throttled", 2),
    ];
    let plain = plain.iter().flat_map(|&(codes, verdict, requests)| {
        codes
            .iter()
            .map(move |&code| (status(code), verdict, requests))
    });
    for (reply, expected, requests) in plain.chain([(asking_for_time, "throttled", 2)]) {
        let server = Server::start([reply.clone()]);
        let policy = quick(2).build().unwrap();
        let journal = Journal::of(&policy);
        via.with(policy).get(&server.url()).await;
        let EventKind::AttemptEnded { verdict, .. } = journal.events()[2] else {
            panic!("{:?}", journal.events());
        };
        assert_eq!(
            (verdict.as_str(), server.requests()),
            (expected, requests),
            "{reply:?}"
        );
    }
}

async fn an_invalid_url_gets_one_attempt(via: Via) {
    let url = ClosedPort::new().url().replace("http", "ftp");
    let answer = via.client(quick(3)).get(&url).await;
    assert_eq!(answer.summary(), (None, 1, Some(NotRetryable)));
}

async fn a_timeout_is_known_as_one(via: Via) {
    let server = Server::start([Reply::Silence]);
    let client = via.client(quick(2).attempt_timeout(ms(30)));
    let answer = client.get(&server.url()).await;
    assert_eq!(answer.summary(), (None, 2, Some(AttemptsExhausted)));
    assert!(answer.timed_out);
    assert_eq!(
        answer.cause::<io::Error>().unwrap().kind(),
        io::ErrorKind::TimedOut
    );
}

async fn the_original_error_is_the_source(via: Via) {
    let port = ClosedPort::new();
    let answer = via.client(quick(2)).get(&port.url()).await;
    assert!(!answer.timed_out);
    let cause = answer.cause::<io::Error>().unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::ConnectionRefused);
    let said = format!("gave up after 2 attempts: no attempts are left; last failure: {cause}");
    assert_eq!(answer.result.unwrap_err().to_string(), said);
}

async fn a_discarded_response_is_the_cause_if_its_retry_is_never_sent(via: Via) {
    let server = Server::start([status(503)]);
    let gate = Gate::adaptive().max_waiting(0);
    let answer = via
        .client(quick(99).cap(ms(1)).gate(gate))
        .get(&server.url())
        .await;
    assert_eq!(answer.summary().2, Some(GateFull));
    let cause = answer.cause::<io::Error>().unwrap().to_string();
    assert_eq!(cause, "the last response was 503 Service Unavailable");
}

async fn a_classifier_changes_what_is_retried(via: Via) {
    let retry = Retry::new(quick(5).build().unwrap()).classify(|reply| match reply.status() {
        Some(StatusCode::CONFLICT) if reply.path() == "/lock" => Some(Verdict::transient()),
        Some(StatusCode::INTERNAL_SERVER_ERROR) => Some(Verdict::permanent()),
        _ => reply.error().map(|_| Verdict::permanent()),
    });
    let client = via.with(retry);
    let server = Server::start([status(409), status(503), status(500)]);
    let answer = client.get(&format!("{}lock", server.url())).await;
    assert_eq!(answer.summary(), (Some(500), 3, Some(NotRetryable)));

    let port = ClosedPort::new();
    assert_eq!(
        client.get(&port.url()).await.summary(),
        (None, 1, Some(NotRetryable))
    );
}

async fn the_attempt_number_is_sent_only_on_request(via: Via) {
    let server = Server::start([status(503)]);
    let retry = Retry::new(quick(2).build().unwrap());
    via.with(retry.clone()).get(&server.url()).await;
    via.with(retry.attempt_header("x-try".parse().unwrap()))
        .get(&server.url())
        .await;

    let seen = server.seen();
    assert_eq!(seen[0].headers, seen[1].headers);
    let numbers: Vec<_> = seen
        .iter()
        .filter_map(|seen| seen.headers.get("x-try"))
        .collect();
    assert_eq!(numbers, ["1", "2"]);
}
