use http::{Extensions, Method};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use stormbreak::StopReason::{Deadline, NotRetryable};
use stormbreak::http::Retry;
use stormbreak::{Hedge, Overrides, Settings};

use super::client::{Via, builder};
use super::server::{Reply, Server, status};
use crate::{PATIENCE, ms, quick};

/// The delay leaves the first request time to arrive first, and the tests hold if it does not.
fn hedged() -> Settings {
    quick(2).hedge(Hedge::after(ms(20))).deadline(PATIENCE)
}

#[tokio::test]
async fn a_hedge_wins_with_the_same_request_and_the_loser_is_hung_up_on() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::start([Reply::Silence, status(200).body("second")]);
        let put = via.client(hedged()).request(Method::PUT, &server.url());
        let answer = put.header("tenant", "7").body("data").send().await;
        // A body that had not been sent when the hedge fell due would leave the call hanging.
        assert_eq!(answer.summary(), (Some(200), 2, None));
        assert_eq!(answer.text().await.unwrap(), "second");
        server.hung_up_on(1).await;
        for seen in server.seen() {
            assert!(seen.headers["tenant"] == "7" && seen.body == b"data");
        }
    }
}

#[tokio::test]
async fn only_a_request_that_is_safe_to_repeat_and_can_be_replayed_is_hedged() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::start([Reply::Silence]);
        let (client, url) = (via.client(hedged().deadline(ms(150))), server.url());
        let request = |method| client.request(method, &url);
        let said = |idempotent| Overrides::new().idempotent(idempotent);
        for call in [
            request(Method::POST).body("order"),
            request(Method::PATCH),
            request(Method::POST).header("idempotency-key", "7"),
            request(Method::GET).with(said(false)),
            request(Method::PUT).stream(&["too", "long"]),
        ] {
            assert_eq!(call.send().await.summary(), (None, 1, Some(Deadline)));
        }

        let server = Server::start([Reply::Silence, status(200)]);
        let search = via.client(hedged()).request(Method::POST, &server.url());
        assert_eq!(
            search.with(said(true)).send().await.summary(),
            (Some(200), 2, None)
        );
    }
}

#[tokio::test]
async fn a_404_ends_a_read_but_not_a_delete_whose_twin_may_have_caused_it() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::start([Reply::Silence, status(404)]);
        let read = via.client(hedged()).get(&server.url()).await;
        assert_eq!(read.summary(), (Some(404), 2, Some(NotRetryable)));

        let server = Server::start([Reply::Silence, status(404), status(204)]);
        let delete = via.client(
            hedged()
                .max_attempts(3)
                .hedge(Hedge::after(ms(100)))
                .deadline(ms(600)),
        );
        let answer = delete.request(Method::DELETE, &server.url()).send().await;
        assert_ne!(answer.summary().0, Some(404));
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Trail(Vec<&'static str>);

/// Hangs at the first attempt, and leaves its mark in the extensions at each.
struct Marker;

#[async_trait::async_trait]
impl Middleware for Marker {
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let trail = &mut extensions.get_mut::<Trail>().unwrap().0;
        if request.headers()["x-attempt"] == "1" {
            trail.push("lead");
            std::future::pending::<()>().await;
        }
        trail.push("hedge");
        next.run(request, extensions).await
    }
}

#[tokio::test]
async fn each_attempt_has_the_extensions_and_the_winners_come_back() {
    let server = Server::start([status(200)]);
    let retry = Retry::new(hedged().build().unwrap()).attempt_header("x-attempt".parse().unwrap());
    let client = ClientBuilder::new(builder().build().unwrap())
        .with(retry)
        .with(Marker)
        .build();
    let mut extensions = Extensions::new();
    extensions.insert(Trail(vec!["caller"]));
    let request = client.get(server.url()).build().unwrap();
    client
        .execute_with_extensions(request, &mut extensions)
        .await
        .unwrap();
    assert_eq!(extensions.get(), Some(&Trail(vec!["caller", "hedge"])));
}
