//! `client_from` leaves redirects to its builder, and still notices them.

use futures_util::stream;
use http::Method;
use reqwest::redirect::Policy;
use reqwest::{Body, Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use stormbreak::Overrides;
use stormbreak::StopReason::{AttemptsExhausted, NotRepeatable};
use stormbreak::reqwest::{Client, client_from, outcome};

use super::retry;
use crate::http::client::builder;
use crate::http::server::{ClosedPort, Server, status};

fn client(redirects: Policy) -> Client {
    client_from(builder().redirect(redirects), retry().replay_limit(64)).unwrap()
}

fn redirecting(code: u16, to: &str) -> Server {
    Server::start([status(code).header("location", to)])
}

fn streamed() -> Body {
    Body::wrap_stream(stream::iter([std::io::Result::Ok("pay")]))
}

/// Bytes, a stream, and a stream that is known to be empty.
fn bodies() -> [Body; 3] {
    ["pay".into(), streamed(), Body::wrap(String::new())]
}

#[tokio::test]
async fn a_builder_that_forbids_redirects_is_obeyed() {
    for rule in [Policy::none(), Policy::custom(|attempt| attempt.stop())] {
        let elsewhere = Server::start([status(200)]);
        let origin = redirecting(302, &elsewhere.url());
        let request = client(rule).get(origin.url()).header("x-api-key", "k");
        assert_eq!(request.send().await.unwrap().status(), 302);
        assert_eq!((origin.requests(), elsewhere.requests()), (1, 0));
    }
}

#[tokio::test]
async fn a_builder_that_limits_redirects_is_obeyed() {
    for limit in [1, 20] {
        let server = redirecting(302, "/");
        let result = client(Policy::limited(limit))
            .get(server.url())
            .send()
            .await;
        assert!(result.unwrap_err().is_redirect());
        assert_eq!(server.requests(), limit + 1);
    }
}

#[tokio::test]
async fn nothing_unsafe_is_repeated_after_a_redirect() {
    let client = client(Policy::limited(3));
    for method in [Method::POST, Method::PATCH, Method::GET] {
        for code in [301, 302, 303, 307, 308] {
            for body in bodies() {
                let closed = ClosedPort::new();
                let origin = redirecting(code, &closed.url());
                let request = client.request(method.clone(), origin.url()).body(body);
                let request = request.with_extension(Overrides::new().idempotent(false));
                let result = request.send().await;
                assert_eq!(outcome(&result).attempts(), 1, "{method} {code}");
            }
        }
    }
}

#[tokio::test]
async fn a_first_connection_that_is_refused_is_retried_whatever_the_body() {
    for rule in [Policy::none(), Policy::default()] {
        let (client, closed) = (client(rule), ClosedPort::new());
        for body in bodies() {
            let result = client.post(closed.url()).body(body).send().await;
            assert_eq!(outcome(&result).stop_reason(), Some(AttemptsExhausted));
        }
    }
}

/// Swaps the body for a stream, as a middleware that compresses does.
struct Streaming;

#[async_trait::async_trait]
impl Middleware for Streaming {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        *request.body_mut() = Some(streamed());
        next.run(request, extensions).await
    }
}

#[tokio::test]
async fn a_middleware_below_that_streams_the_body_hides_no_redirect() {
    let closed = ClosedPort::new();
    let origin = redirecting(303, &closed.url());
    let stack = ClientBuilder::from_client(client(Policy::default())).with(Streaming);
    let result = stack.build().post(origin.url()).body("pay").send().await;
    assert_eq!(outcome(&result).stop_reason(), Some(NotRepeatable));
    assert_eq!(origin.requests(), 1);
}
