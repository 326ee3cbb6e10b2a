//! What a request's deadline is, and how it travels.

use std::future::pending;

use stormbreak::shield::{carry, time_left};
use stormbreak::tonic::GrpcLayer;
use stormbreak::tower::RetryLayer;
use stormbreak::{Overrides, Policy};
use tokio::time::Instant;
use tower::{Layer, ServiceExt};

use super::*;
use crate::grpc::{channel, hello, say};
use crate::http::client::Via;
use crate::{ms, quick, secs};

const ENVOY: &str = "x-envoy-expected-rq-timeout-ms";
const STATED: [(&str, &str); 3] = [
    (TIME_LEFT, "500000"),
    ("grpc-timeout", "700S"),
    (ENVOY, "900000"),
];

async fn text(url: &str, headers: Headers<'_>) -> String {
    get(url, headers).await.text().await.unwrap()
}

#[tokio::test]
async fn each_header_is_read_and_the_shortest_holds() {
    let url = axum_server(Shield::new(), seconds_left);
    for (header, seconds) in STATED.into_iter().zip([500, 700, 900]) {
        assert!(
            is_about(&text(&url, &[header]).await, seconds),
            "{header:?}"
        );
    }
    assert!(is_about(&text(&url, &STATED[1..]).await, 700));
    assert!(is_about(
        &text(&url, &[STATED[2], ("grpc-timeout", "1H")]).await,
        900
    ));
    assert_eq!(text(&url, &[]).await, "none");
}

#[tokio::test]
async fn malformed_and_absurd_headers_are_ignored() {
    let url = axum_server(Shield::new(), seconds_left);
    let malformed = [
        "", "-1", "1.5", "1e3", "soon", "5 5", "5s", "S", "-1S", "é", "5é",
    ];
    let absurd = [
        "86400000",
        "4294967296",
        "99999999H",
        "18446744073709551615H",
    ];
    for value in malformed.into_iter().chain(absurd) {
        let headers = [TIME_LEFT, "grpc-timeout", ENVOY, "stormbreak-retry"].map(|it| (it, value));
        assert_eq!(text(&url, &headers).await, "none", "{value}");
    }
    assert_eq!(text(&url, &[(ENVOY, "0")]).await, "none");
    assert!(is_about(
        &text(&url, &[(TIME_LEFT, "soon"), STATED[2]]).await,
        900
    ));
}

#[tokio::test]
async fn a_shield_that_distrusts_or_only_watches_takes_no_deadline() {
    for shield in [
        Shield::new().trust_headers(false),
        Shield::new().enforce(false),
    ] {
        let url = axum_server(shield, seconds_left);
        assert_eq!(text(&url, &STATED).await, "none");
        assert_eq!(text(&url, &[(TIME_LEFT, "0")]).await, "none");
    }
}

/// A server that asks the next how long it has.
fn relay(via: Via, retry: Retry, next: String) -> String {
    let client = via.with(retry);
    axum_server(Shield::new(), move || async move {
        client.get(&next).await.text().await.unwrap()
    })
}

#[tokio::test]
async fn http_clients_pass_it_on_and_it_only_shortens() {
    let last = axum_server(Shield::new(), seconds_left);
    for via in [Via::Reqwest, Via::Tower] {
        for (own, expected) in [(None, 500), (Some(secs(900)), 500), (Some(secs(200)), 200)] {
            let second = relay(via, cooperating(quick(1).deadline(own)), last.clone());
            let first = relay(via, cooperating(quick(1)), second);
            let left = text(&first, &STATED[..1]).await;
            assert!(is_about(&left, expected), "{via:?}, {own:?}: {left}");
        }
    }
}

#[tokio::test]
async fn a_client_that_does_not_cooperate_tells_nobody() {
    let last = axum_server(Shield::new(), seconds_left);
    for via in [Via::Reqwest, Via::Tower] {
        let first = relay(via, Retry::new(Policy::default()), last.clone());
        assert_eq!(text(&first, &STATED).await, "none");
    }
}

#[tokio::test]
async fn a_grpc_client_passes_it_on() {
    let last = tonic_server(Shield::new(), async || Ok(seconds_left().await.into()));
    let client = GrpcLayer::new(Policy::default()).layer(channel(&last));
    let first = axum_server(Shield::new(), move || async move {
        say(client, hello(Overrides::new()))
            .await
            .unwrap()
            .into_inner()
    });
    assert!(is_about(&text(&first, &STATED[..1]).await, 500));
}

/// The milliseconds for which `work` runs within a request that has one second.
async fn lasts(work: impl Future + Send + 'static) -> u128 {
    let work = std::sync::Arc::new(std::sync::Mutex::new(Some(work)));
    let handler = service_fn(move |_| {
        let work = work.lock().unwrap().take().unwrap();
        async {
            work.await;
            Ok::<_, Infallible>(http::Response::new(()))
        }
    });
    let request = http::Request::builder().header(TIME_LEFT, 1000).body(());
    let began = Instant::now();
    Shield::new()
        .layer(handler)
        .oneshot(request.unwrap())
        .await
        .unwrap();
    assert_eq!(time_left(), None, "it outlived its request");
    began.elapsed().as_millis()
}

async fn hang(deadline: std::time::Duration) {
    let policy = quick(3).deadline(deadline).build().unwrap();
    policy.retry(pending::<Result<(), ()>>).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn closures_and_tower_services_end_in_time_for_an_answer() {
    assert!((900..1000).contains(&lasts(hang(secs(30))).await));
    assert!((200..210).contains(&lasts(hang(ms(200))).await));
    let service = service_fn(|()| pending::<Result<(), std::io::Error>>());
    let service = RetryLayer::new(Policy::default()).layer(service);
    assert!((900..1000).contains(&lasts(service.oneshot(())).await));
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_inherits_it_only_if_it_is_carried() {
    let carried = async { tokio::spawn(carry(hang(secs(30)))).await };
    assert!((900..1000).contains(&lasts(carried).await));
    assert!(lasts(async { tokio::spawn(hang(secs(30))).await }).await >= 30_000);
}
