//! Work that may have been done is not done again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use http::Method;
use stormbreak::StopReason::{AttemptsExhausted, NotRepeatable};
use stormbreak::http::Retry;
use stormbreak::{Overrides, Verdict};

use super::client::Via;
use super::server::{ClosedPort, Reply, Server, status};
use crate::{ms, quick};

through_each_adapter!(
    a_put_is_retried_after_a_reset,
    a_reused_connection_that_closes_retries_get_but_not_post,
    post_and_patch_are_sent_once_unless_marked_idempotent,
    a_post_that_times_out_is_sent_once,
    a_get_can_be_marked_unsafe,
    a_classifier_cannot_make_a_post_repeatable,
    a_refused_connection_lets_a_post_be_retried,
    a_refused_stream_lets_a_post_be_retried,
);

async fn a_put_is_retried_after_a_reset(via: Via) {
    let server = Server::start([Reply::Reset, status(200)]);
    let put = via.client(quick(3)).request(Method::PUT, &server.url());
    assert_eq!(put.body("x").send().await.summary(), (Some(200), 2, None));
}

async fn a_reused_connection_that_closes_retries_get_but_not_post(via: Via) {
    for (method, expected) in [
        (Method::GET, (Some(200), 2, None)),
        (Method::POST, (None, 1, Some(NotRepeatable))),
    ] {
        let last_connection = AtomicUsize::new(usize::MAX);
        let server = Server::answering(move |_, seen| {
            match last_connection.swap(seen.connection, SeqCst) == seen.connection {
                true => Reply::Close,
                false => status(200),
            }
        });
        let client = via.client(quick(3));
        // A connection returns to the pool in the background, so the next call may not reuse it.
        let mut summary = (Some(200), 1, None);
        for _ in 0..100 {
            summary = client
                .request(method.clone(), &server.url())
                .send()
                .await
                .summary();
            if summary != (Some(200), 1, None) {
                break;
            }
        }
        assert_eq!(summary, expected);
    }
}

async fn post_and_patch_are_sent_once_unless_marked_idempotent(via: Via) {
    for method in [Method::POST, Method::PATCH] {
        let server = Server::start([status(503)]);
        let request = || via.client(quick(3)).request(method.clone(), &server.url());

        let plain = request().send().await;
        assert_eq!(plain.summary(), (Some(503), 1, Some(NotRepeatable)));
        assert_eq!(server.requests(), 1);
        request().header("Idempotency-Key", "k1").send().await;
        assert_eq!(server.requests(), 4);
        request()
            .with(Overrides::new().idempotent(true))
            .send()
            .await;
        assert_eq!(server.requests(), 7);
    }
}

async fn a_post_that_times_out_is_sent_once(via: Via) {
    let server = Server::start([Reply::Silence]);
    let client = via.client(quick(3).attempt_timeout(ms(50)));
    let answer = client.request(Method::POST, &server.url()).send().await;
    assert_eq!(answer.summary(), (None, 1, Some(NotRepeatable)));
    assert!(answer.timed_out);
}

async fn a_get_can_be_marked_unsafe(via: Via) {
    let server = Server::start([status(503)]);
    let get = via.client(quick(3)).request(Method::GET, &server.url());
    let answer = get.with(Overrides::new().idempotent(false)).send().await;
    assert_eq!(answer.summary(), (Some(503), 1, Some(NotRepeatable)));
}

async fn a_classifier_cannot_make_a_post_repeatable(via: Via) {
    let server = Server::start([status(409)]);
    let retry = Retry::new(quick(3).build().unwrap()).classify(|_| Some(Verdict::transient()));
    let answer = via
        .with(retry)
        .request(Method::POST, &server.url())
        .send()
        .await;
    assert_eq!(answer.summary(), (Some(409), 1, Some(NotRepeatable)));
}

/// The ready client needs no opt-in, and tower does.
fn sure_of_refusals(via: Via) -> Retry {
    Retry::new(quick(3).build().unwrap()).retry_unsent(via == Via::Tower)
}

async fn a_refused_connection_lets_a_post_be_retried(via: Via) {
    let port = ClosedPort::new();
    let post = via
        .with(sure_of_refusals(via))
        .request(Method::POST, &port.url());
    let answer = post.stream(&["never", "read"]).send().await;
    assert_eq!(answer.summary(), (None, 3, Some(AttemptsExhausted)));
}

#[tokio::test]
async fn tower_does_not_trust_a_refusal_unless_told_to() {
    let port = ClosedPort::new();
    let post = Via::Tower
        .client(quick(3))
        .request(Method::POST, &port.url());
    assert_eq!(post.send().await.summary(), (None, 1, Some(NotRepeatable)));
}

async fn a_refused_stream_lets_a_post_be_retried(via: Via) {
    let port = ClosedPort::new();
    let (url, listener) = (port.url(), port.listen());
    let streams = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&streams);
    tokio::spawn(async move {
        let (socket, _) = listener.accept().await.unwrap();
        let mut connection = h2::server::handshake(socket).await.unwrap();
        while let Some(Ok((_request, mut respond))) = connection.accept().await {
            if counted.fetch_add(1, SeqCst) < 2 {
                respond.send_reset(h2::Reason::REFUSED_STREAM);
            } else {
                respond
                    .send_response(http::Response::new(()), true)
                    .unwrap();
            }
        }
    });
    let client = via.stacked(sure_of_refusals(via), None, true);
    let answer = client.request(Method::POST, &url).body("x").send().await;
    assert_eq!(answer.summary(), (Some(200), 3, None));
    assert_eq!(streams.load(SeqCst), 3, "every stream is a counted attempt");
}
