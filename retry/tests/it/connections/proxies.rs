//! A proxy that cannot open a tunnel has passed nothing on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use http::{Request, Uri};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::TokioExecutor;
use stormbreak::StopReason::{AttemptsExhausted, NotRetryable};
use stormbreak::reqwest::{client_from, outcome};
use stormbreak::tonic::GrpcLayer;
use stormbreak::{Overrides, StopReason};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tonic::transport::Endpoint;
use tower::layer::layer_fn;
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

use super::retry;
use crate::grpc::{hello, say, summary};
use crate::http::client::builder;
use crate::http::server::{ClosedPort, Reply, Server, status};

type Ending = (u32, StopReason);

const RETRIED: Ending = (3, AttemptsExhausted);
const GIVEN_UP: Ending = (1, NotRetryable);

/// How a call that is not safe to repeat ends in each adapter, if it connects through `proxy`.
async fn endings<C>(proxy: C) -> [Ending; 3]
where
    C: Service<Uri, Error: std::error::Error + Send + Sync, Future: Send + Unpin>,
    C: Clone + Send + Sync + 'static,
    C::Response: hyper::rt::Read + hyper::rt::Write + Connection + Send + Unpin,
{
    let target = ClosedPort::new();
    let uri: Uri = target.url().parse().unwrap();

    let hyper = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let post = Request::post(&uri).body(String::new()).unwrap();
    let sending = retry().layer(hyper.build(proxy.clone())).oneshot(post);
    let error = sending.await.map(drop).unwrap_err();

    let channel = Endpoint::from(uri.clone()).connect_with_connector_lazy(proxy.clone());
    let call = hello(Overrides::new().idempotent(false));
    let status = say(GrpcLayer::new(retry()).layer(channel), call).await;
    let (_, attempts, reason) = summary(&status.unwrap_err());

    // reqwest uses these same connectors, but only with TLS or SOCKS compiled in.
    let through_proxy = layer_fn(move |_| {
        let (proxy, uri) = (proxy.clone(), uri.clone());
        service_fn(move |_| {
            let opening = proxy.clone().oneshot(uri.clone());
            async { Err::<_, BoxError>(opening.await.err().unwrap().into()) }
        })
    });
    let client = client_from(builder().connector_layer(through_proxy), retry()).unwrap();
    let outcome = outcome(&client.post(target.url()).send().await);

    [
        (error.attempts(), error.reason()),
        (attempts, reason),
        (outcome.attempts(), outcome.stop_reason().unwrap()),
    ]
}

#[tokio::test]
async fn a_connect_that_fails_is_retried_unless_it_wants_credentials() {
    for (reply, ending) in [
        (status(502), RETRIED),
        (status(503), RETRIED),
        (status(504), RETRIED),
        (Reply::Close, RETRIED),
        (Reply::Reset, RETRIED),
        (status(407), GIVEN_UP),
    ] {
        let proxy = Server::start([reply.clone()]);
        let tunnel = Tunnel::new(proxy.url().parse().unwrap(), HttpConnector::new());
        assert_eq!(endings(tunnel).await, [ending; 3], "{reply:?}");
        assert_eq!(proxy.requests(), 3 * ending.0 as usize);
    }
}

#[tokio::test]
async fn a_proxy_that_is_down_is_retried() {
    let closed = ClosedPort::new();
    let proxy: Uri = closed.url().parse().unwrap();
    let tunnel = Tunnel::new(proxy.clone(), HttpConnector::new());
    assert_eq!(endings(tunnel).await, [RETRIED; 3]);
    let socks = SocksV5::new(proxy, HttpConnector::new());
    assert_eq!(endings(socks).await, [RETRIED; 3]);
}

#[tokio::test]
async fn a_socks_failure_is_retried_unless_it_is_a_ban() {
    const NOT_ALLOWED: u8 = 2;
    for code in 1..=6 {
        let port = ClosedPort::new();
        let (proxy, listener) = (port.url().parse().unwrap(), port.listen());
        let asked = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&asked);
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                socket.read_exact(&mut [0; 3]).await.unwrap();
                socket.write_all(&[5, 0]).await.unwrap();
                socket.read_exact(&mut [0; 10]).await.unwrap();
                counted.fetch_add(1, SeqCst);
                let reply = [5, code, 0, 1, 0, 0, 0, 0, 0, 0];
                socket.write_all(&reply).await.unwrap();
            }
        });
        let ending = if code == NOT_ALLOWED {
            GIVEN_UP
        } else {
            RETRIED
        };
        let socks = SocksV5::new(proxy, HttpConnector::new());
        assert_eq!(endings(socks).await, [ending; 3], "{code}");
        assert_eq!(asked.load(SeqCst), 3 * ending.0 as usize);
    }
}
