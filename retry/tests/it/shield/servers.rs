//! One line on each kind of server.

use std::future::pending;

use futures_util::{StreamExt, stream};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use stormbreak::Overrides;
use stormbreak::tonic::GrpcLayer;
use tower::Layer;

use super::*;
use crate::grpc::{channel, hello, say};
use crate::{quick, secs, until};

fn hyper_server(shield: Shield) -> String {
    let port = ClosedPort::new();
    let (url, listener) = (port.url(), port.listen());
    let service = service_fn(async |_| {
        let body = Full::<Bytes>::from(seconds_left().await);
        Ok::<_, Infallible>(http::Response::new(body))
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = TowerToHyperService::new(shield.layer(service));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    url
}

#[tokio::test]
async fn axum_and_hyper_serve_a_request_with_time_and_refuse_one_without() {
    let shield = Shield::new();
    for url in [
        axum_server(shield.clone(), seconds_left),
        hyper_server(shield.clone()),
    ] {
        let served = get(&url, &[(TIME_LEFT, "500000")]).await;
        assert!(is_about(&served.text().await.unwrap(), 500));
        let refused = get(&url, &[(TIME_LEFT, "0")]).await;
        assert_eq!(refused.status(), 503);
        assert_eq!(refused.text().await.unwrap(), "");
    }
    let snapshot = shield.snapshot();
    assert_eq!((snapshot.expired, snapshot.in_flight), (2, 0));
}

#[tokio::test]
async fn tonic_serves_a_request_with_time_and_refuses_one_without() {
    let url = tonic_server(Shield::new(), async || Ok(seconds_left().await.into()));
    let client = GrpcLayer::new(quick(1).build().unwrap()).layer(channel(&url));
    let mut request = hello(Overrides::new());
    request.set_timeout(secs(500));
    let served = say(client.clone(), request).await.unwrap();
    assert!(is_about(str::from_utf8(served.get_ref()).unwrap(), 500));

    let mut request = hello(Overrides::new());
    request.metadata_mut().insert(TIME_LEFT, 0.into());
    let refused = say(client, request).await.unwrap_err();
    assert_eq!(
        (refused.code(), refused.message()),
        (tonic::Code::Unavailable, "overloaded")
    );
}

#[tokio::test]
async fn a_caller_that_hangs_up_gives_its_slot_back() {
    let shield = Shield::new();
    let url = axum_server(shield.clone(), pending::<()>);
    tokio::select! {
        _ = get(&url, &[]) => panic!("it was answered"),
        () = until(|| shield.snapshot().in_flight == 1) => {}
    }
    until(|| shield.snapshot().in_flight == 0).await;
}

#[tokio::test]
async fn a_stream_takes_no_slot_once_it_has_begun() {
    let shield = Shield::new();
    let url = axum_server(shield.clone(), async || {
        let events = stream::iter([Ok::<_, Infallible>("event")]).chain(stream::pending());
        axum::body::Body::from_stream(events)
    });
    let mut response = get(&url, &[]).await;
    assert_eq!(response.chunk().await.unwrap().unwrap(), "event");
    assert_eq!(shield.snapshot().in_flight, 0);
}
