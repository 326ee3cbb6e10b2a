//! A layer for tonic clients.
//!
//! ```no_run
//! use stormbreak::Policy;
//! use stormbreak::tonic::GrpcLayer;
//! use tonic::transport::Channel;
//! use tower::Layer;
//!
//! # type GreeterClient<T> = tonic::client::Grpc<T>;
//! let channel = Channel::from_static("http://localhost:50051").connect_lazy();
//! let client = GreeterClient::new(GrpcLayer::new(Policy::default()).layer(channel));
//! ```
//!
//! Every gRPC call is a `POST` and its failures arrive as HTTP 200, so this layer reads
//! `grpc-status` instead:
//!
//! | Result | Retried |
//! | --- | --- |
//! | `UNAVAILABLE`, or a proxy's 429, 502, 503 or 504 | yes |
//! | `RESOURCE_EXHAUSTED` | only with `grpc-retry-pushback-ms`; always a sign of overload |
//! | a refused connection or stream, or a connection that closed before the call was sent | yes |
//! | a timeout, `DEADLINE_EXCEEDED`, a reset stream or a connection that broke | only with [`Overrides::idempotent`] |
//! | any other status | no |
//!
//! A server can answer `UNAVAILABLE` after doing part of the work. For a method where that matters,
//! put `Overrides::new().idempotent(false)` in the request's extensions: it is then retried only
//! if it never reached the server.
//!
//! `grpc-retry-pushback-ms` is a least wait, and a negative one forbids a retry. A request's own
//! timeout is the deadline of the whole call. Each attempt's `grpc-timeout` says when it will be cut
//! off, and a server applies that to a whole stream: lift both limits for one with [`Overrides`].
//!
//! A request is recorded as it is sent, up to [`Retry::replay_limit`], so a streaming call is not
//! delayed. Once a server has begun to answer, the call is not retried, unless
//! [`Retry::buffer_responses`] is set; that suits unary calls only. When retrying stops,
//! [`Error::find`] on the `Status` says why.
//!
//! A `Channel` does not show its address to a layer, so give each channel a policy of its own.
//!
//! [`Overrides`]: crate::Overrides
//! [`Overrides::idempotent`]: crate::Overrides::idempotent

mod protocol;
mod trailers;
mod transport;

use std::sync::Arc;
use std::task::{Context, Poll};

use http::{HeaderMap, Request, Response};
use http_body::Body;
use tonic::{Code, Status};
use tower_layer::Layer;
use tower_service::Service;

use self::protocol::Grpc;
use self::trailers::JudgedBody;
use crate::error::BoxError;
use crate::http::{Outcome, Retry};
use crate::tower::http::Sender;
use crate::tower::{HttpFuture, HttpService};
use crate::{Error, StopReason};

/// Retries gRPC calls. See the [module](self) for which.
#[derive(Clone, Debug)]
pub struct GrpcLayer(Retry);

impl GrpcLayer {
    /// Retries under a [`Policy`](crate::Policy), or under a [`Retry`] with its options.
    pub fn new(retry: impl Into<Retry>) -> Self {
        Self(retry.into())
    }
}

impl<S> Layer<S> for GrpcLayer {
    type Service = GrpcService<S>;

    fn layer(&self, inner: S) -> GrpcService<S> {
        GrpcService(self.0.layer(inner))
    }
}

/// The service that a [`GrpcLayer`] makes. A generated client takes it in place of a `Channel`.
#[derive(Clone, Debug)]
pub struct GrpcService<S>(HttpService<S>);

impl<S, R> Service<Request<tonic::body::Body>> for GrpcService<S>
where
    S: Service<Request<tonic::body::Body>, Response = Response<R>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    R: Body<Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<tonic::body::Body>;
    type Error = Status;
    type Future = HttpFuture<Self::Response, Status>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Status>> {
        let ready = self.0.inner.poll_ready(cx);
        ready.map_err(|error| Status::from_error(error.into()))
    }

    fn call(&mut self, request: Request<tonic::body::Body>) -> Self::Future {
        let mut sender = Sender::<_, Grpc, R>::new(&mut self.0, request);
        HttpFuture(Box::pin(async move {
            let response = sender.run().await.map_err(status_of_error)?;
            let verdict = sender.late_verdict.take();
            let judged = |body| tonic::body::Body::new(JudgedBody::new(body, verdict));
            match status_of_refusal(&response) {
                Some(status) => Err(status),
                None => Ok(response.map(judged)),
            }
        }))
    }
}

fn status_of_error(error: Error) -> Status {
    let ours = match error.reason {
        StopReason::GateFull | StopReason::Shed | StopReason::CircuitOpen => {
            Some(Code::Unavailable)
        }
        StopReason::Deadline if error.last.is_none() => Some(Code::DeadlineExceeded),
        _ if error.timed_out => Some(Code::DeadlineExceeded),
        StopReason::NotRetryable => transport::code_of_reset(&error),
        _ => transport::code_of_reset(&error).or(Some(Code::Unavailable)),
    };
    let Some(code) = ours else {
        return Status::from_error(error.into());
    };
    let message = match error.last_error().filter(|_| error.what_failed.is_none()) {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    };
    with_source(Status::new(code, message), error)
}

/// tonic drops a failed response's extensions, so the stop reason has to travel in the status.
fn status_of_refusal<B>(response: &Response<B>) -> Option<Status> {
    let outcome = Outcome::of(response.extensions());
    let reason = outcome.stop_reason()?;
    let status = status_in(response.headers()).or_else(|| {
        let status = response.status();
        protocol::is_unavailable(status)
            .then(|| Status::unavailable(format!("the last response was {status}")))
    })?;
    let error = Error {
        reason,
        attempts: outcome.attempts(),
        timed_out: status.code() == Code::DeadlineExceeded,
        delegated: false,
        last: None,
        what_failed: None,
    };
    (status.code() != Code::Ok).then(|| with_source(status, error))
}

/// The status that the server sent, under the code that it was judged by.
fn status_in(headers: &HeaderMap) -> Option<Status> {
    let (sent, code) = (Status::from_header_map(headers)?, protocol::code(headers)?);
    let (details, metadata) = (sent.details().to_vec().into(), sent.metadata().clone());
    Some(Status::with_details_and_metadata(
        code,
        sent.message(),
        details,
        metadata,
    ))
}

fn with_source(mut status: Status, error: Error) -> Status {
    status.set_source(Arc::new(error));
    status
}
