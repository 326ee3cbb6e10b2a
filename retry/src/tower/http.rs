//! [`Retry`] as a tower layer.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Request, Response};
use http_body::{Body, SizeHint};
use tower_layer::Layer;
use tower_service::Service;

use super::ready::Handle;
use crate::driver::adapter::{Adapter, Sending};
#[cfg(feature = "tonic-014")]
use crate::driver::late::LateVerdict;
use crate::driver::progress::Failure;
use crate::driver::retrying::Retrying;
use crate::error::BoxError;
use crate::http::buffered::BufferedBody;
use crate::http::classify::{self, Head};
use crate::http::fault::Fault;
use crate::http::judge::{Facts, Redirects, Running};
use crate::http::replay::{Recording, ReplayBody};
use crate::http::shelf::Shelf;
use crate::http::{Outcome, Reply, Retry, exchange};
use crate::observe::Status;
use crate::{Error, Verdict};

pub(crate) const DEFAULT_REPLAY_LIMIT: usize = 1 << 20;

impl<S> Layer<S> for Retry {
    type Service = HttpService<S>;

    fn layer(&self, inner: S) -> HttpService<S> {
        HttpService {
            inner,
            retry: Arc::new(self.clone()),
        }
    }
}

/// The service that [`Retry`] makes as a layer.
///
/// It takes a request with any body. The service below gets a [`ReplayBody`], which hyper's client
/// and axum's routes accept.
#[derive(Clone, Debug)]
pub struct HttpService<S> {
    pub(crate) inner: S,
    pub(crate) retry: Arc<Retry>,
}

impl<S, B, R> Service<Request<B>> for HttpService<S>
where
    S: Service<Request<ReplayBody>, Response = Response<R>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Error: Into<BoxError>> + Send + 'static,
    R: Body<Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<BufferedBody<R>>;
    type Error = Error;
    type Future = HttpFuture<Self::Response, Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::unready)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let mut sender = Sender::<_, Http, R>::new(self, request);
        HttpFuture(Box::pin(async move { sender.run().await }))
    }
}

/// A call through the HTTP or the gRPC layer.
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct HttpFuture<T, E>(pub(crate) Pin<Box<dyn Future<Output = Result<T, E>> + Send>>);

impl<T, E> Future for HttpFuture<T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl<T, E> fmt::Debug for HttpFuture<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpFuture").finish_non_exhaustive()
    }
}

/// Where gRPC differs from plain HTTP.
pub(crate) trait Protocol: Send + 'static {
    /// Whether a refused connection is sure not to have come after a redirect.
    const NEVER_REDIRECTS: bool;
    /// Whether a response that has no [`status`](Self::status) yet gives one at its end.
    const ENDS_WITH_STATUS: bool = false;
    type Body: Send;

    fn body(body: ReplayBody) -> Self::Body;

    fn replay_limit(size: &SizeHint) -> usize;

    /// The deadline that the request carries.
    fn deadline(_: &HeaderMap) -> Option<Duration> {
        None
    }

    /// Tells the server which attempt this is, and when it will be cut off.
    fn announce(_: &mut HeaderMap, _: Sending) {}

    /// The protocol's own status in these headers or trailers.
    fn status(_: &HeaderMap) -> Option<u8> {
        None
    }

    fn of_response(head: Head<'_>, trailers: Option<&HeaderMap>) -> Verdict;

    fn of_error(error: &BoxError) -> Fault {
        Fault::of(&**error)
    }

    /// Whether the request was dropped from the queue of a closing connection, its body unread.
    fn was_dequeued(_: &BoxError) -> bool {
        false
    }

    /// Whether a request that has no override may be repeated after this reply.
    fn is_repeatable(request: &Parts, reply: &Reply<'_>, usual: Verdict) -> bool;
}

struct Http;

impl Protocol for Http {
    const NEVER_REDIRECTS: bool = false;
    type Body = ReplayBody;

    fn body(body: ReplayBody) -> ReplayBody {
        body
    }

    fn replay_limit(size: &SizeHint) -> usize {
        size.exact().map_or(0, |_| DEFAULT_REPLAY_LIMIT)
    }

    fn of_response(head: Head<'_>, _: Option<&HeaderMap>) -> Verdict {
        classify::of_status(head.status)
    }

    fn is_repeatable(request: &Parts, _: &Reply<'_>, _: Verdict) -> bool {
        classify::is_idempotent(&request.method, &request.headers)
    }
}

/// Marks a request that one of our layers is retrying, so that another below it stands aside.
#[derive(Clone)]
struct Retried;

pub(crate) struct Sender<S, P, R> {
    retry: Arc<Retry>,
    service: Handle<S>,
    head: Parts,
    body: Recording,
    nested: bool,
    /// How many more times an attempt may be sent again uncounted.
    resends: u8,
    running: Running,
    /// Whether its head alone must not win a race, since the status is still to come.
    needs_first_frame: bool,
    shelf: Shelf<R>,
    #[cfg(feature = "tonic-014")]
    pub(crate) late_verdict: Option<Box<LateVerdict>>,
    protocol: PhantomData<P>,
}

impl<S, P, R> Sender<S, P, R>
where
    P: Protocol,
    S: Service<Request<P::Body>, Response = Response<R>> + Clone + Send,
    S::Future: Send,
    S::Error: Into<BoxError>,
    R: Body<Error: Into<BoxError>> + Send,
{
    pub(crate) fn new<B>(from: &mut HttpService<S>, request: Request<B>) -> Self
    where
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let (head, body) = request.into_parts();
        let nested = head.extensions.get::<Retried>().is_some();
        let limit = match from.retry.replay_limit {
            _ if nested => 0,
            Some(limit) => limit,
            None => P::replay_limit(&body.size_hint()),
        };
        Self {
            retry: Arc::clone(&from.retry),
            service: Handle::take_ready(&mut from.inner),
            body: Recording::new(body, limit),
            shelf: Shelf::EMPTY,
            #[cfg(feature = "tonic-014")]
            late_verdict: None,
            head,
            nested,
            resends: 2,
            needs_first_frame: false,
            running: Running::default(),
            protocol: PhantomData,
        }
    }

    pub(crate) async fn run(&mut self) -> Result<Response<BufferedBody<R>>, Error> {
        if self.nested {
            return self
                .pass_on(self.head.clone())
                .await
                .map_err(Error::delegated);
        }
        let retry = Arc::clone(&self.retry);
        let authority = self.head.uri.authority().map_or("", Authority::as_str);
        let policy = retry.policy_for(authority);
        let route = (&self.head.method, self.head.uri.path());
        let (deadline, overrides) = (P::deadline(&self.head.headers), self.head.extensions.get());
        let options = exchange::options(&policy, route, deadline, overrides);
        self.needs_first_frame = P::ENDS_WITH_STATUS
            && policy.shared.hedge.is_on()
            && exchange::may_run_twice_at_once(&self.head.method, &self.head.extensions);
        let mut call = pin!(Retrying::new(&*policy, options));
        let ended = poll_fn(|cx| {
            let polled = call.as_mut().poll(self, Self::send, cx);
            self.shelf.read(cx);
            polled
        });
        let mut response = ended.await.map_err(Error::boxed)?;
        Outcome::attach(&call.progress, response.extensions_mut());
        Ok(response)
    }

    fn send(&mut self, attempt: Sending) -> impl Future<Output = Answer<R>> + use<S, P, R> {
        self.running.start(attempt);
        // Marked only now, since a map of extensions takes two allocations to copy.
        let mut head = self.head.clone();
        head.extensions.insert(Retried);
        self.retry.announce(&mut head.headers, attempt);
        P::announce(&mut head.headers, attempt);
        self.pass_on(head)
    }

    fn pass_on(&mut self, head: Parts) -> impl Future<Output = Answer<R>> + use<S, P, R> {
        let request = Request::from_parts(head, P::body(self.body.body()));
        let (sending, ahead) = (self.service.call(request), self.retry.read_ahead);
        let raced = self.needs_first_frame.then(|| self.body.clone());
        async move {
            let mut response = sending.await.map_err(Into::into)?.map(BufferedBody::new);
            // A caller that is still sending may be waiting for this head to go on.
            if raced.is_some_and(|body| body.is_complete()) {
                response.body_mut().read_ahead().await.map_err(Into::into)?;
            }
            if ahead.is_on() {
                ahead.read(&mut response).await.map_err(Into::into)?;
            }
            Ok(response)
        }
    }
}

type Answer<R> = Result<Response<BufferedBody<R>>, BoxError>;

fn status_of<P: Protocol, R: Body>(response: &Response<BufferedBody<R>>) -> Option<u8> {
    P::status(response.body().trailers().unwrap_or(response.headers()))
}

impl<H, S, P, R> Adapter<H, Response<BufferedBody<R>>, BoxError> for Sender<S, P, R>
where
    P: Protocol,
    S: Service<Request<P::Body>, Error: Into<BoxError>> + Clone,
    R: Body,
{
    type Error = BoxError;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.service.poll_ready(cx).map_err(Into::into)
    }

    fn release(&mut self) {
        self.service.release();
    }

    fn resend(&mut self, error: &BoxError) -> bool {
        let resend = self.resends > 0 && !self.service.is_broken() && P::was_dequeued(error);
        self.resends -= u8::from(resend);
        resend
    }

    fn judge(&mut self, _: &H, result: &mut Option<Answer<R>>) -> (Verdict, Status) {
        let result = &*result.get_or_insert_with(|| Err(exchange::cut_off().into()));
        let (answer, usual, unsent) = match result {
            Ok(response) => {
                let head = Head {
                    status: response.status(),
                    headers: response.headers(),
                    extensions: response.extensions(),
                };
                let usual = P::of_response(head, response.body().trailers());
                (Ok(head), usual, false)
            }
            Err(error) => {
                let fault = P::of_error(error);
                let unsent = fault == Fault::Unsent;
                (Err(&**error as _), classify::of_fault(fault), unsent)
            }
        };
        let reply = Reply {
            method: &self.head.method,
            path: self.head.uri.path(),
            result: answer,
        };
        let running = &mut self.running;
        let verdict = self.retry.judge(&reply, usual, || Facts {
            headers: &self.head.headers,
            idempotent: exchange::idempotent(&self.head.extensions)
                .unwrap_or_else(|| P::is_repeatable(&self.head, &reply, usual)),
            resendable: !self.service.is_broken() && self.body.is_whole(),
            unsent,
            redirects: if P::NEVER_REDIRECTS {
                Redirects::Impossible
            } else {
                Redirects::Unseen
            },
            running,
        });
        let status = Status {
            http: reply.status().map(u16::from),
            grpc: result.as_ref().ok().and_then(status_of::<P, R>),
        };
        (verdict, status)
    }

    fn can_hedge(&mut self) -> bool {
        exchange::may_run_twice_at_once(&self.head.method, &self.head.extensions)
            && !self.service.is_broken()
            && self.body.is_complete()
    }

    fn may_be_echo(&mut self, status: Status) -> bool {
        classify::may_follow_a_write(&self.head.method, status.http)
    }

    #[cfg(feature = "tonic-014")]
    fn late_verdict(
        &mut self,
        response: &Response<BufferedBody<R>>,
    ) -> Option<&mut Option<Box<LateVerdict>>> {
        (P::ENDS_WITH_STATUS
            && response.status().is_success()
            && status_of::<P, R>(response).is_none())
        .then_some(&mut self.late_verdict)
    }

    fn shelve(&mut self, failure: &mut Failure<Response<BufferedBody<R>>, BoxError>) {
        self.shelf.put(failure.take_value());
    }

    fn unshelve(&mut self) -> Option<Response<BufferedBody<R>>> {
        self.shelf.take()
    }

    fn keep(&self, error: BoxError, _: &mut Verdict) -> BoxError {
        error
    }

    fn rewind(&mut self, failure: &mut Failure<Response<BufferedBody<R>>, BoxError>) -> bool {
        exchange::rewind(Some(&self.body), failure, BoxError::from)
    }
}
