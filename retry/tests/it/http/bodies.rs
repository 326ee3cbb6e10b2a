use http::Method;
use stormbreak::StopReason::{AttemptsExhausted, NotRepeatable};
use stormbreak::http::Retry;

use super::client::Via;
use super::server::{Reply, Server, status};
use crate::{quick, secs};

through_each_adapter!(
    buffering_retries_a_body_that_breaks_off,
    without_buffering_a_broken_body_is_an_error_and_never_short,
    a_response_over_the_buffer_arrives_whole,
    a_stream_is_sent_once,
    a_stream_is_retried_only_within_the_replay_limit,
    a_retry_carries_the_same_bytes_and_headers,
    the_last_response_comes_back_whole,
    endless_bodies_do_not_hold_up_retries,
    a_discarded_response_is_released_before_the_wait,
);

fn retry() -> Retry {
    Retry::new(quick(3).build().unwrap())
}

async fn buffering_retries_a_body_that_breaks_off(via: Via) {
    let client = via.with(retry().buffer_responses(64));
    let server = Server::start([Reply::HalfBody, status(200).body("the whole")]);
    let answer = client.get(&server.url()).await;
    assert_eq!(answer.summary(), (Some(200), 2, None));
    assert_eq!(answer.text().await.unwrap(), "the whole");

    let server = Server::start([Reply::HalfBody]);
    let answer = client.get(&server.url()).await;
    assert_eq!(answer.summary(), (None, 3, Some(AttemptsExhausted)));
    let answer = client.request(Method::POST, &server.url()).send().await;
    assert_eq!(answer.summary(), (None, 1, Some(NotRepeatable)));
}

async fn without_buffering_a_broken_body_is_an_error_and_never_short(via: Via) {
    for retry in [retry(), retry().buffer_responses(2)] {
        let server = Server::start([Reply::HalfBody]);
        assert!(
            via.with(retry)
                .get(&server.url())
                .await
                .text()
                .await
                .is_err()
        );
    }
}

async fn a_response_over_the_buffer_arrives_whole(via: Via) {
    let body = "0123456789".repeat(20_000);
    let server = Server::start([status(200).body(&body)]);
    let client = via.with(retry().buffer_responses(1000));
    assert_eq!(client.get(&server.url()).await.text().await.unwrap(), body);
}

async fn a_stream_is_sent_once(via: Via) {
    let server = Server::start([status(503)]);
    let put = via.with(retry()).request(Method::PUT, &server.url());
    let answer = put.stream(&["ab", "cd"]).send().await;
    assert_eq!(answer.summary(), (Some(503), 1, Some(NotRepeatable)));
    assert_eq!(server.seen()[0].body, b"abcd");
}

async fn a_stream_is_retried_only_within_the_replay_limit(via: Via) {
    for (limit, requests) in [(4, 3), (3, 1)] {
        let server = Server::start([status(503)]);
        let client = via.with(retry().replay_limit(limit));
        let put = client.request(Method::PUT, &server.url());
        put.stream(&["ab", "cd"]).send().await;
        let bodies: Vec<_> = server.seen().into_iter().map(|seen| seen.body).collect();
        assert_eq!(bodies, vec![b"abcd"; requests]);
    }
}

async fn a_retry_carries_the_same_bytes_and_headers(via: Via) {
    for body in [r#"{"name":"é"}"#, ""] {
        let server = Server::start([status(500), status(200)]);
        let put = via
            .with(retry())
            .request(Method::PUT, &format!("{}a?b=c", server.url()));
        let put = put.header("content-type", "application/json").body(body);
        assert_eq!(put.send().await.summary(), (Some(200), 2, None));

        let [first, second] = &server.seen()[..] else {
            panic!("expected two requests");
        };
        assert_eq!(first.headers["content-type"], "application/json");
        assert_eq!(first.body, body.as_bytes());
        assert_eq!(
            (&first.line, &first.headers, &first.body),
            (&second.line, &second.headers, &second.body)
        );
    }
}

async fn the_last_response_comes_back_whole(via: Via) {
    let server = Server::answering(|index, _| status(503).body(&format!("busy {index}")));
    let answer = via.with(retry()).get(&server.url()).await;
    assert_eq!(answer.summary(), (Some(503), 3, Some(AttemptsExhausted)));
    assert_eq!(answer.text().await.unwrap(), "busy 2");
}

async fn endless_bodies_do_not_hold_up_retries(via: Via) {
    let server = Server::answering(|index, _| match index {
        0..3 => Reply::EndlessBody,
        _ => status(200),
    });
    let client = via.with(Retry::new(quick(4).build().unwrap()).buffer_responses(64));
    assert_eq!(
        client.get(&server.url()).await.summary(),
        (Some(200), 4, None)
    );
    server.hung_up_on(3).await;
}

async fn a_discarded_response_is_released_before_the_wait(via: Via) {
    let server = Server::start([Reply::EndlessBody]);
    let (client, url) = (
        via.client(quick(2).base(secs(600)).cap(secs(600))),
        server.url(),
    );
    tokio::select! {
        answer = client.get(&url) => panic!("the wait was skipped: {answer:?}"),
        () = server.hung_up_on(1) => {}
    }
}
