//! Redirects, TLS, multipart and errors, which are reqwest's own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::stream;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use stormbreak::StopReason::{AttemptsExhausted, NotRepeatable};
use stormbreak::http::Retry;
use stormbreak::reqwest::{BodyFactory, Client, client_from, outcome};
use tower::BoxError;
use tower::util::MapResultLayer;

use super::client::builder;
use super::server::{ClosedPort, Reply, Server, status};
use crate::{ms, quick};

fn retry() -> Retry {
    Retry::new(quick(3).build().unwrap())
}

fn ready() -> Client {
    client_from(builder(), retry()).unwrap()
}

fn plain() -> ClientBuilder {
    ClientBuilder::new(builder().build().unwrap()).with(retry())
}

#[tokio::test]
async fn a_post_redirected_to_a_closed_port_reaches_its_origin_once() {
    for client in [
        ready(),
        plain().build(),
        ClientBuilder::from_client(ready()).with(retry()).build(),
    ] {
        let closed = ClosedPort::new();
        let origin = Server::start([status(303).header("location", &closed.url())]);
        let result = client.post(origin.url()).body("pay").send().await;
        assert_eq!(outcome(&result).stop_reason(), Some(NotRepeatable));
        assert_eq!(origin.requests(), 1);
    }
}

#[tokio::test]
async fn the_plain_middleware_does_not_trust_a_refusal() {
    let closed = ClosedPort::new();
    let result = plain().build().post(closed.url()).send().await;
    assert_eq!(outcome(&result).stop_reason(), Some(NotRepeatable));
}

#[tokio::test]
async fn a_redirect_loop_gets_one_attempt_and_its_own_error() {
    let server = Server::start([status(302).header("location", "/")]);
    assert!(
        ready()
            .get(server.url())
            .send()
            .await
            .unwrap_err()
            .is_redirect()
    );
    assert_eq!(server.requests(), 11);
}

/// Stands where TLS would, and fails as rustls does. `.ci/checks/nginx` meets a real certificate.
#[tokio::test]
async fn a_bad_certificate_gets_one_attempt() {
    let handshakes = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&handshakes);
    let distrust = MapResultLayer::new(move |_| {
        counted.fetch_add(1, SeqCst);
        let refusal = io::Error::new(io::ErrorKind::InvalidData, "invalid peer certificate");
        Err(BoxError::from(io::Error::other(refusal)))
    });
    let server = Server::start([status(200)]);
    let client = client_from(builder().connector_layer(distrust), retry()).unwrap();
    assert!(
        client
            .get(server.url())
            .send()
            .await
            .unwrap_err()
            .is_connect()
    );
    assert_eq!(handshakes.load(SeqCst), 1);
}

#[tokio::test]
async fn reqwests_own_timeout_holds_for_each_attempt_and_can_be_reached() {
    let server = Server::start([Reply::Silence]);
    let error = ready()
        .get(server.url())
        .timeout(ms(30))
        .send()
        .await
        .unwrap_err();
    assert!(error.is_timeout());
    assert_eq!(error.url().unwrap().as_str(), server.url());
    let ours = stormbreak::Error::find(&error).unwrap();
    assert_eq!((ours.attempts(), ours.reason()), (3, AttemptsExhausted));
    let original = ours.last_error().unwrap().downcast_ref::<reqwest::Error>();
    assert!(original.unwrap().is_timeout());
}

#[tokio::test]
async fn multipart_is_sent_once_or_replayed_with_its_boundary() {
    for (retry, requests) in [(retry(), 1), (retry().replay_limit(4096), 3)] {
        let server = Server::start([status(503)]);
        let form = reqwest::multipart::Form::new().text("name", "value");
        let request = builder().build().unwrap().put(server.url()).multipart(form);
        let client = client_from(builder(), retry).unwrap();
        let response = client.execute(request.build().unwrap()).await.unwrap();
        assert_eq!(response.status(), 503);
        let seen = server.seen();
        assert_eq!(seen.len(), requests);
        assert!(String::from_utf8_lossy(&seen[0].body).contains("value"));
        assert!(
            seen.iter()
                .all(|one| one.body == seen[0].body && one.headers == seen[0].headers)
        );
    }
}

#[tokio::test]
async fn a_body_factory_makes_a_stream_repeatable() {
    let server = Server::start([status(503), status(200)]);
    let chunks = || stream::iter(["ab", "cd"].map(std::io::Result::Ok));
    let factory = BodyFactory::new(move || reqwest::Body::wrap_stream(chunks()));
    ready()
        .put(server.url())
        .with_extension(factory)
        .send()
        .await
        .unwrap();
    let bodies: Vec<_> = server.seen().into_iter().map(|seen| seen.body).collect();
    assert_eq!(bodies, [b"abcd"; 2]);
}

#[tokio::test]
async fn a_buffered_response_keeps_its_url_and_peer() {
    let server = Server::start([status(200).body("four")]);
    let client = client_from(builder(), retry().buffer_responses(64)).unwrap();
    let response = client.get(server.url()).send().await.unwrap();
    assert_eq!(response.url().as_str(), server.url());
    assert_eq!(response.content_length(), Some(4));
    assert!(response.remote_addr().is_some());
}

/// Fetches a token through another retrying client, then fails in its own way.
struct Authorise(Client, String);

#[async_trait::async_trait]
impl Middleware for Authorise {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        self.0.get(&self.1).send().await?;
        Err(reqwest_middleware::Error::middleware(std::fmt::Error))
    }
}

#[tokio::test]
async fn an_inner_middleware_keeps_its_own_retries_and_its_own_error() {
    let tokens = Server::start([status(503), status(200)]);
    let client = plain().with(Authorise(ready(), tokens.url())).build();
    let error = client.get(tokens.url()).send().await.unwrap_err();
    assert!(
        matches!(error, reqwest_middleware::Error::Middleware(own) if own.is::<std::fmt::Error>())
    );
    assert_eq!(tokens.requests(), 2);
}

#[tokio::test]
async fn a_failure_that_was_retried_below_is_not_retried_again() {
    let tokens = Server::start([Reply::Reset]);
    let client = plain().with(Authorise(ready(), tokens.url())).build();
    client.get(tokens.url()).send().await.unwrap_err();
    assert_eq!(tokens.requests(), 3);
}

/// Counts its turns in the request's extensions, and never answers.
struct Tally;

#[async_trait::async_trait]
impl Middleware for Tally {
    async fn handle(
        &self,
        _: reqwest::Request,
        extensions: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        *extensions.get_mut::<u32>().unwrap() += 1;
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn extensions_outlive_attempts_that_are_cut_off_or_dropped() {
    let policy = quick(3).attempt_timeout(ms(100)).build().unwrap();
    let client = ClientBuilder::new(builder().build().unwrap());
    let client = client.with(Retry::new(policy)).with(Tally).build();
    for (patience, turns) in [(ms(150), 2), (ms(900), 3)] {
        let request = client.get(ClosedPort::new().url()).build().unwrap();
        let mut extensions = http::Extensions::new();
        extensions.insert(0u32);
        let call = client.execute_with_extensions(request, &mut extensions);
        assert_eq!(
            tokio::time::timeout(patience, call).await.is_ok(),
            turns == 3
        );
        assert_eq!(extensions.get::<u32>(), Some(&turns));
    }
}

#[tokio::test]
async fn reqwest_retry_can_take_our_backoff_alone() {
    let server = Server::start([status(503)]);
    let backoff = quick(4).build().unwrap().backoff();
    let theirs = reqwest_retry::RetryTransientMiddleware::new_with_policy(backoff);
    let client = ClientBuilder::new(builder().build().unwrap())
        .with(theirs)
        .build();
    client.get(server.url()).send().await.unwrap();
    assert_eq!(server.requests(), 4);
}
