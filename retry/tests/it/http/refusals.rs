//! `retry_refused` repeats a POST that was turned away, and no other.

use http::{Method, StatusCode};
use stormbreak::Settings;
use stormbreak::StopReason::NotRepeatable;
use stormbreak::http::Retry;

use super::client::{Answer, Client, Via, builder};
use super::server::{Reply, Server, status};
use crate::{ms, quick};

through_each_adapter!(
    a_refused_post_is_repeated_only_on_request,
    a_post_that_may_have_run_is_not,
    a_refused_post_that_then_times_out_stops_there,
    a_refused_stream_that_was_not_recorded_is_sent_once,
);

fn retry(settings: Settings) -> Retry {
    Retry::new(settings.build().unwrap()).rate_limit_status(StatusCode::FORBIDDEN)
}

fn opted_in() -> Retry {
    retry(quick(3)).retry_refused(true)
}

async fn post(client: Client, server: &Server) -> Answer {
    let post = client.request(Method::POST, &server.url());
    post.body("order").send().await
}

fn later(code: u16) -> Reply {
    status(code).header("retry-after-ms", "2")
}

async fn a_refused_post_is_repeated_only_on_request(via: Via) {
    for refusal in [425, 429, 529]
        .map(status)
        .into_iter()
        .chain([403, 413].map(later))
    {
        let server = Server::start([refusal.clone(), refusal.clone(), status(200)]);
        let (_, attempts, stop) = post(via.with(retry(quick(3))), &server).await.summary();
        assert_eq!((attempts, stop), (1, Some(NotRepeatable)), "{refusal:?}");
        let answer = post(via.with(opted_in()), &server).await;
        assert_eq!(answer.summary(), (Some(200), 2, None), "{refusal:?}");
        assert_eq!(server.seen()[2].body, b"order");
    }
}

async fn a_post_that_may_have_run_is_not(via: Via) {
    for reply in [408, 500, 502, 503, 504].map(status).into_iter().chain([
        later(503),
        status(500).header("x-should-retry", "true"),
        status(429).header("x-should-retry", "false"),
        Reply::Reset,
        Reply::Close,
    ]) {
        let server = Server::start([reply.clone()]);
        let (.., stop) = post(via.with(opted_in()), &server).await.summary();
        assert_eq!(
            (server.requests(), stop),
            (1, Some(NotRepeatable)),
            "{reply:?}"
        );
    }
}

async fn a_refused_post_that_then_times_out_stops_there(via: Via) {
    let server = Server::start([status(429), Reply::Silence]);
    let retry = retry(quick(5).attempt_timeout(ms(200))).retry_refused(true);
    let answer = post(via.with(retry), &server).await;
    assert_eq!(answer.summary().2, Some(NotRepeatable));
    assert!(answer.timed_out && server.requests() <= 2);
}

async fn a_refused_stream_that_was_not_recorded_is_sent_once(via: Via) {
    let server = Server::start([status(429)]);
    let post = via.with(opted_in()).request(Method::POST, &server.url());
    let answer = post.stream(&["ab", "cd"]).send().await;
    assert_eq!(answer.summary(), (Some(429), 1, Some(NotRepeatable)));
}

fn own_stack() -> Client {
    let stack = reqwest_middleware::ClientBuilder::new(builder().build().unwrap());
    Client::Reqwest(stack.with(opted_in()).build())
}

#[tokio::test]
async fn a_refusal_after_a_redirect_does_not_count() {
    let ready = || Via::Reqwest.with(opted_in());
    for (client, location) in [(ready(), "/"), (ready(), "/7"), (own_stack(), "/?id=7")] {
        let server = Server::start([status(303).header("location", location), status(429)]);
        let answer = post(client, &server).await;
        assert_eq!(answer.summary(), (Some(429), 1, Some(NotRepeatable)));
    }
}

#[tokio::test]
async fn a_fragment_or_a_password_is_not_taken_for_a_redirect() {
    let server = Server::start([status(429), status(200)]);
    let url = server.url().replace("//", "//me:pw@") + "a?b=%20#c";
    let Client::Reqwest(client) = own_stack() else {
        unreachable!()
    };
    assert_eq!(client.post(url).send().await.unwrap().status(), 200);
}
