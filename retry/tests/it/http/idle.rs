//! A response whose body stalls.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use stormbreak::http::{IdleTimeout, Retry};
use stormbreak::tonic::GrpcLayer;
use tokio::time::{Instant, sleep};
use tonic::transport::Channel;
use tower::util::{BoxCloneSyncService, MapResponse};
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, service_fn};

use super::client::{Client, Via, builder};
use super::server::{ClosedPort, Server, events, status};
use crate::{ms, quick, secs};

through_each_adapter!(
    a_stall_ends_the_body_and_frees_its_connection,
    a_stall_before_the_first_event_is_retried,
);

fn client(via: Via, retry: Retry) -> Client {
    let idle = IdleTimeout::new(ms(100));
    if via == Via::Reqwest {
        let stack = reqwest_middleware::ClientBuilder::new(builder().build().unwrap());
        return Client::Reqwest(stack.with(retry).with(idle).build());
    }
    let hyper = legacy::Client::builder(TokioExecutor::new()).build_http();
    let stack = ServiceBuilder::new()
        .layer(retry)
        .layer(idle)
        .service(hyper);
    let erase = |response: http::Response<_>| response.map(reqwest::Body::wrap);
    Client::Tower(BoxCloneSyncService::new(MapResponse::new(stack, erase)))
}

async fn a_stall_ends_the_body_and_frees_its_connection(via: Via) {
    let server = Server::start([events(&["data: a\n\n"])]);
    let answer = client(via, Retry::default()).get(&server.url()).await;
    let mut body = answer.result.unwrap().into_body();
    let error = (&mut body).collect().await.unwrap_err();
    assert!(error.is_timeout(), "{error:?}");
    server.hung_up_on(1).await;
    assert_eq!(server.requests(), 1);
}

async fn a_stall_before_the_first_event_is_retried(via: Via) {
    let server = Server::start([events(&[": ping\n\n"]), status(200).body("whole")]);
    let retry = Retry::new(quick(9).build().unwrap()).peek_body(64);
    let answer = client(via, retry).get(&server.url()).await;
    assert_eq!(answer.text().await.unwrap(), "whole");
}

#[tokio::test]
async fn a_reqwest_response_keeps_its_url_and_length() {
    let server = Server::start([status(200).body("whole")]);
    let Client::Reqwest(client) = client(Via::Reqwest, Retry::default().peek_body(2)) else {
        unreachable!()
    };
    let response = client.get(server.url()).send().await.unwrap();
    assert_eq!(response.url().as_str(), server.url());
    assert_eq!(response.content_length(), Some(5));
}

/// Reads a body that takes `gaps` seconds over each chunk, resting for `rest` after each.
async fn read(limit: Duration, gaps: &'static [u64], rest: Duration) -> Result<(), BoxError> {
    let server = service_fn(|()| async move {
        let chunks = stream::iter(gaps).then(|&gap| async move {
            sleep(secs(gap)).await;
            Ok::<_, Infallible>(Frame::data(Bytes::from("x")))
        });
        Ok::<_, Infallible>(http::Response::new(StreamBody::new(Box::pin(chunks))))
    });
    let mut response = IdleTimeout::new(limit).layer(server).oneshot(()).await?;
    while response.frame().await.transpose()?.is_some() {
        sleep(rest).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn only_one_wait_for_the_server_counts() {
    read(secs(10), &[9; 20], secs(0)).await.unwrap();
    read(secs(10), &[9; 3], secs(60)).await.unwrap();
    read(Duration::MAX, &[9999], secs(0)).await.unwrap();

    let began = Instant::now();
    let error = read(secs(10), &[9, 11], secs(0)).await.unwrap_err();
    assert_eq!(began.elapsed(), secs(19));
    assert_eq!(
        error.to_string(),
        "the response's body sent nothing for 10s"
    );
    let kind = error.downcast::<io::Error>().unwrap().kind();
    assert_eq!(kind, io::ErrorKind::TimedOut);
}

#[tokio::test]
async fn a_grpc_stream_that_stalls_ends_too() {
    let port = ClosedPort::new();
    let (url, listener) = (port.url(), port.listen());
    tokio::spawn(async move {
        let (socket, _) = listener.accept().await.unwrap();
        let mut connection = h2::server::handshake(socket).await.unwrap();
        let (_request, mut respond) = connection.accept().await.unwrap().unwrap();
        let _open = respond.send_response(http::Response::new(()), false);
        connection.accept().await;
    });
    let channel = Channel::from_shared(url).unwrap().connect_lazy();
    let client = ServiceBuilder::new()
        .layer(GrpcLayer::new(Retry::default()))
        .layer(IdleTimeout::new(ms(20)))
        .service(channel);
    let request = http::Request::post("/feed.Feed/Watch").body(tonic::body::Body::empty());
    let response = client.oneshot(request.unwrap()).await.unwrap();
    let status = response.collect().await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::Unknown);
    assert!(status.message().contains("sent nothing"), "{status:?}");
}
