//! The shield: on real sockets for what it reads and writes, and on a paused clock for the rest.

mod advice;
mod deadlines;
mod guarantees;
mod line;
mod servers;
mod watching;

use std::convert::Infallible;

use axum::Router;
use axum::routing::any;
use bytes::Bytes;
use stormbreak::http::Retry;
use stormbreak::{Settings, Shield};
use tonic::transport::server::TcpIncoming;
use tower::service_fn;

use crate::grpc::Raw;
use crate::http::client::builder;
use crate::http::server::ClosedPort;

const TIME_LEFT: &str = "stormbreak-time-left-ms";

type Headers<'a> = &'a [(&'a str, &'a str)];

/// Serves every path with `handler`, and gives the URL.
fn axum_server<T: 'static>(shield: Shield, handler: impl axum::handler::Handler<T, ()>) -> String {
    let port = ClosedPort::new();
    let url = port.url();
    let app = Router::new().fallback(any(handler)).layer(shield);
    tokio::spawn(axum::serve(port.listen(), app).into_future());
    url
}

/// Serves every unary method with `method`, and gives the URL.
fn tonic_server<F>(shield: Shield, method: impl Fn() -> F + Clone + Send + Sync + 'static) -> String
where
    F: Future<Output = Result<Bytes, tonic::Status>> + Send + 'static,
{
    let service = service_fn(move |request: http::Request<tonic::body::Body>| {
        let method = method.clone();
        let method = service_fn(move |_: tonic::Request<Bytes>| {
            let answer = method();
            async { answer.await.map(tonic::Response::new) }
        });
        async { Ok::<_, Infallible>(tonic::server::Grpc::new(Raw).unary(method, request).await) }
    });
    let port = ClosedPort::new();
    let url = port.url();
    let server = tonic::transport::Server::builder().layer(shield);
    tokio::spawn(server.serve_with_incoming(service, TcpIncoming::from(port.listen())));
    url
}

/// One request, from a caller that knows nothing of us.
async fn get(url: &str, headers: Headers<'_>) -> reqwest::Response {
    let request = builder().build().unwrap().get(url);
    let request = (headers.iter()).fold(request, |all, (name, value)| {
        all.header(*name, value.as_bytes())
    });
    request.send().await.unwrap()
}

fn cooperating(settings: Settings) -> Retry {
    Retry::new(settings.build().unwrap()).cooperate(true)
}

/// The whole seconds left to the request in hand, rounded up, or "none".
async fn seconds_left() -> String {
    let left = stormbreak::shield::time_left();
    left.map_or("none".into(), |left| left.as_secs_f64().ceil().to_string())
}

/// Whether a handler's [`seconds_left`] is `stated`, less what a slow machine may have taken.
fn is_about(seconds: &str, stated: u64) -> bool {
    let range = stated - crate::PATIENCE.as_secs()..=stated;
    seconds.parse().is_ok_and(|it| range.contains(&it))
}
