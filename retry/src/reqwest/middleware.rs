//! [`Retry`] as a reqwest middleware.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Mutex;

use http::Extensions;
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::scope::Scope;
use super::{BodyFactory, errors};
use crate::Overrides;
use crate::driver::progress::Judged;
use crate::driver::retrying::{Adapter, Retrying};
use crate::http::buffered::BufferedBody;
use crate::http::classify::{self, Head};
use crate::http::replay::Recording;
use crate::http::{Outcome, Reply, Retry, exchange};
use crate::sync::lock;

type Handling<'a> = Pin<Box<dyn Future<Output = Result<Response>> + Send + 'a>>;

// Written as `async_trait` would expand it, which saves the future a second copy of the request.
impl Middleware for Retry {
    fn handle<'s: 'f, 'e: 'f, 'n: 'f, 'f>(
        &'s self,
        mut request: Request,
        extensions: &'e mut Extensions,
        next: Next<'n>,
    ) -> Handling<'f> {
        if Scope::new(extensions).is_entered() {
            return next.run(request, extensions);
        }
        let policy = self.policy_for(request.url().authority());
        let stream = Stream::take(&mut request, extensions, self);
        Box::pin(async move {
            let route = (request.method(), request.url().path());
            let options = exchange::options(&policy, route, None, extensions.get());
            let extensions = Mutex::new(extensions);
            let mut sender = Sender {
                retry: self,
                request: &mut request,
                stream,
                extensions: &extensions,
                next: &next,
            };
            let mut call = pin!(Retrying::new(&*policy, options));
            let ended = poll_fn(|cx| call.as_mut().poll(&mut sender, Sender::send, cx)).await;
            let mut response = ended.map_err(errors::finish)?;
            Outcome::attach(&call.progress, response.extensions_mut());
            Ok(response)
        })
    }
}

struct Sender<'a, 'e> {
    retry: &'a Retry,
    /// What the next attempt will send.
    request: &'a mut Request,
    stream: Option<Stream>,
    extensions: &'a Mutex<&'e mut Extensions>,
    next: &'a Next<'a>,
}

/// The call's extensions, which an attempt owns until it ends or is dropped.
///
/// The future of the middleware below borrows them, and the retry loop could not keep both.
struct Loan<'a, 'e> {
    extensions: Extensions,
    lender: &'a Mutex<&'e mut Extensions>,
}

impl Drop for Loan<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        std::mem::swap(*lock(self.lender), &mut self.extensions);
    }
}

/// An attempt's result. An error says whether it came after a redirect.
type Answer = std::result::Result<Response, (Error, bool)>;

/// Where a body that cannot be cloned comes from.
enum Stream {
    Recorded(Recording),
    Made(BodyFactory),
}

impl Stream {
    #[inline]
    fn take(request: &mut Request, extensions: &Extensions, retry: &Retry) -> Option<Self> {
        let body = request.body_mut();
        if let Some(factory) = extensions.get::<BodyFactory>() {
            *body = None;
            return Some(Self::Made(factory.clone()));
        }
        let stream = body.take_if(|body| body.as_bytes().is_none())?;
        let limit = retry.replay_limit.unwrap_or(0);
        Some(Self::Recorded(Recording::new(stream, limit)))
    }
}

impl<'a, 'e> Sender<'a, 'e> {
    /// The request to send now. Its like stays for a retry.
    #[inline]
    fn take_request(&mut self) -> Request {
        // `try_clone` makes three needless allocations, but nothing else can share a body's bytes.
        if let Some(copy) = self.request.body().and_then(|_| self.request.try_clone()) {
            return copy;
        }
        let copy = Request::new(self.request.method().clone(), self.request.url().clone());
        let request = std::mem::replace(self.request, copy);
        self.request.headers_mut().clone_from(request.headers());
        *self.request.version_mut() = request.version();
        if let Some(&timeout) = request.timeout() {
            *self.request.timeout_mut() = Some(timeout);
        }
        request
    }

    #[inline]
    fn send(&mut self, attempt: u32) -> impl Future<Output = Answer> + use<'a, 'e> {
        let mut request = self.take_request();
        self.retry.number(request.headers_mut(), attempt);
        match &self.stream {
            Some(Stream::Recorded(tape)) => *request.body_mut() = Some(Body::wrap(tape.body())),
            Some(Stream::Made(factory)) => *request.body_mut() = Some((factory.0)()),
            None => {}
        }
        let (retry, next, lender) = (self.retry, self.next, self.extensions);
        async move {
            let extensions = std::mem::take(*lock(lender));
            let mut loan = Loan { extensions, lender };
            let extensions = &mut loan.extensions;
            let mut scope = Scope::new(extensions);
            let mut sending = scope.enter(move || next.clone().run(request, extensions));
            let sending = poll_fn(|cx| scope.enter(|| sending.as_mut().poll(cx)));
            let result = match retry.response_limit {
                None => sending.await,
                // Boxed, so that calls which do not buffer do not carry its state.
                Some(limit) => Box::pin(buffer(sending, limit)).await,
            };
            result.map_err(|error| (error, scope.redirected))
        }
    }

    fn is_idempotent(&self) -> bool {
        let chosen = lock(self.extensions)
            .get::<Overrides>()
            .and_then(|overrides| overrides.idempotent);
        chosen.unwrap_or_else(|| {
            classify::is_idempotent(self.request.method(), self.request.headers())
        })
    }

    fn recording(&self) -> Option<&Recording> {
        match &self.stream {
            Some(Stream::Recorded(recording)) => Some(recording),
            _ => None,
        }
    }
}

impl<P> Adapter<P, Response, (Error, bool)> for Sender<'_, '_> {
    type Error = Error;

    #[inline]
    fn judge(&mut self, _: &P, result: Option<Answer>) -> Judged<Response, Error> {
        let result = result.unwrap_or_else(|| Err((Error::middleware(exchange::cut_off()), false)));
        let (answer, usual, never_ran) = match &result {
            Ok(response) => {
                let (status, headers) = (response.status(), response.headers());
                let usual = classify::of_status(status);
                (Ok(Head { status, headers }), usual, false)
            }
            Err((error, redirected)) => {
                let (fault, unsent) = errors::diagnose(error);
                let never_ran = unsent && self.retry.retry_unsent && !redirected;
                (
                    Err(errors::inner(error)),
                    classify::of_fault(fault),
                    never_ran,
                )
            }
        };
        let reply = Reply {
            method: self.request.method(),
            path: self.request.url().path(),
            result: answer,
        };
        let mut verdict = self.retry.judge(&reply, usual);
        if !verdict.is_success() || result.is_err() {
            verdict.repeatable &= (verdict.is_success() || never_ran || self.is_idempotent())
                && self.recording().is_none_or(Recording::is_whole);
        }
        Judged {
            status: reply.status().map(u16::from),
            result: Some(result.map_err(|(error, _)| error)),
            verdict,
        }
    }

    fn rewind(&mut self, judged: &mut Judged<Response, Error>) -> bool {
        exchange::rewind(self.recording(), judged, Error::middleware)
    }
}

async fn buffer(sending: impl Future<Output = Result<Response>>, limit: usize) -> Result<Response> {
    let response = sending.await?;
    if !response.status().is_success() {
        return Ok(response);
    }
    // A response's URL survives the round trip through `http` only as this extension.
    let mut with_url = http::Response::builder().url(response.url().clone());
    let (mut head, body) = http::Response::<Body>::from(response).into_parts();
    head.extensions.extend(
        with_url
            .extensions_mut()
            .map(std::mem::take)
            .unwrap_or_default(),
    );
    let mut body = BufferedBody::new(body);
    body.fill(limit).await?;
    Ok(http::Response::from_parts(head, Body::wrap(body)).into())
}
