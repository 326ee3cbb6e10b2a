//! gRPC calls whose stream or connection fails.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::join_all;
use h2::Reason;
use stormbreak::Overrides;
use stormbreak::StopReason::{AttemptsExhausted, NotRepeatable, NotRetryable};
use stormbreak::tonic::GrpcLayer;
use tonic::transport::Endpoint;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response, Status};
use tower::{Layer, service_fn};

use super::frames::{Act, Server};
use super::retry;
use crate::grpc::{Raw, channel, hello, say, summary};
use crate::http::server::ClosedPort;
use crate::{ms, quick};

async fn failure(url: &str, overrides: Overrides) -> Status {
    let client = GrpcLayer::new(retry()).layer(channel(url));
    say(client, hello(overrides)).await.unwrap_err()
}

/// Serves one unary method, and gives the URL.
fn serve<F>(
    server: tonic::transport::Server,
    method: impl Fn(Request<Bytes>) -> F + Clone + Send + Sync + 'static,
) -> String
where
    F: Future<Output = Result<Response<Bytes>, Status>> + Send + 'static,
{
    let service = service_fn(move |request: http::Request<tonic::body::Body>| {
        let method = service_fn(method.clone());
        async { Ok::<_, Infallible>(tonic::server::Grpc::new(Raw).unary(method, request).await) }
    });
    let port = ClosedPort::new();
    let url = port.url();
    let incoming = TcpIncoming::from(port.listen()).with_nodelay(Some(true));
    tokio::spawn(server.serve_with_incoming(service, incoming));
    url
}

/// With more callers than streams, some calls are in hyper's queue whenever a connection retires.
#[tokio::test]
async fn no_call_fails_or_runs_twice_while_connections_are_retired() {
    const CALLERS: u32 = 8;
    const CALLS: u32 = 50;
    let server = tonic::transport::Server::builder()
        .max_concurrent_streams(2)
        .max_connection_age(ms(20));
    let ran = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&ran);
    let url = serve(server, move |request| {
        noted.lock().unwrap().push(request.get_ref().clone());
        async {
            tokio::time::sleep(ms(1)).await;
            Ok(Response::new(request.into_inner()))
        }
    });
    let policy = quick(1000).cap(ms(2)).build().unwrap();
    let client = &GrpcLayer::new(policy).layer(channel(&url));
    let message = |number: u32| Bytes::from(number.to_be_bytes().to_vec());
    join_all((0..CALLERS).map(|caller| async move {
        for number in caller * CALLS..(caller + 1) * CALLS {
            let mut request = hello(Overrides::new().idempotent(false));
            *request.get_mut() = message(number);
            say(client.clone(), request).await.unwrap();
        }
    }))
    .await;

    let mut ran = ran.lock().unwrap();
    ran.sort();
    assert!(ran.iter().cloned().eq((0..CALLERS * CALLS).map(message)));
}

#[tokio::test]
async fn a_reset_gets_grpcs_own_status() {
    for (reason, expected) in [
        (Reason::NO_ERROR, (Code::Internal, 1, NotRepeatable)),
        (Reason::PROTOCOL_ERROR, (Code::Internal, 1, NotRepeatable)),
        (Reason::INTERNAL_ERROR, (Code::Internal, 1, NotRepeatable)),
        (Reason::CANCEL, (Code::Cancelled, 1, NotRepeatable)),
        (
            Reason::ENHANCE_YOUR_CALM,
            (Code::ResourceExhausted, 1, NotRepeatable),
        ),
        (
            Reason::INADEQUATE_SECURITY,
            (Code::PermissionDenied, 1, NotRetryable),
        ),
        (
            Reason::REFUSED_STREAM,
            (Code::Unavailable, 3, AttemptsExhausted),
        ),
    ] {
        let server = Server::start([Act::Reset(reason)]);
        let status = failure(&server.url, Overrides::new()).await;
        assert_eq!(summary(&status), expected, "{reason:?}");
    }
}

#[tokio::test]
async fn a_reset_is_retried_for_an_idempotent_method() {
    let server = Server::start([Act::Reset(Reason::INTERNAL_ERROR)]);
    let status = failure(&server.url, Overrides::new().idempotent(true)).await;
    assert_eq!(summary(&status), (Code::Internal, 3, AttemptsExhausted));
}

#[tokio::test]
async fn a_goaway_is_retried_only_if_it_disowns_the_call() {
    for (act, attempts, reason) in [
        (Act::Disown(Reason::ENHANCE_YOUR_CALM), 3, AttemptsExhausted),
        (Act::Abandon(Reason::ENHANCE_YOUR_CALM), 1, NotRepeatable),
    ] {
        let server = Server::start([act]);
        let status = failure(&server.url, Overrides::new().idempotent(false)).await;
        assert_eq!(summary(&status), (Code::Unavailable, attempts, reason));
    }
}

#[tokio::test]
async fn an_unanswered_ping_is_a_broken_connection() {
    let server = Server::start([Act::GoSilent]);
    let endpoint = Endpoint::from_shared(server.url.clone()).unwrap();
    let pinging = endpoint
        .http2_keep_alive_interval(ms(20))
        .keep_alive_timeout(ms(20));
    let client = GrpcLayer::new(retry()).layer(pinging.connect_lazy());
    let status = say(client, hello(Overrides::new())).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
}

#[tokio::test]
async fn a_tonic_servers_own_timeout_is_a_timeout() {
    let server = tonic::transport::Server::builder().timeout(ms(10));
    let url = serve(server, |_| std::future::pending());
    for (idempotent, attempts, reason) in [(false, 1, NotRepeatable), (true, 3, AttemptsExhausted)]
    {
        let status = failure(&url, Overrides::new().idempotent(idempotent)).await;
        assert_eq!(summary(&status), (Code::DeadlineExceeded, attempts, reason));
        assert!(stormbreak::Error::find(&status).unwrap().is_timeout());
    }
}

#[tokio::test]
async fn another_cancellation_is_not_a_timeout() {
    let cancel = |_| async { Err(Status::cancelled("by the operator")) };
    let url = serve(tonic::transport::Server::builder(), cancel);
    let status = failure(&url, Overrides::new().idempotent(true)).await;
    assert_eq!(summary(&status), (Code::Cancelled, 1, NotRetryable));
}
