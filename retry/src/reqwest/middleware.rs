//! [`Retry`] as a reqwest middleware.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Mutex;

use http::Extensions;
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::scope::Scope;
use super::{BodyFactory, errors};
use crate::driver::progress::Failure;
use crate::driver::retrying::{Adapter, Retrying};
use crate::http::buffered::BufferedBody;
use crate::http::classify::{self, Head};
use crate::http::replay::Recording;
use crate::http::{Outcome, Reply, Retry, exchange};
use crate::sync::lock;
use crate::{Overrides, Verdict};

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
        let route = (request.method(), request.url().path());
        let options = exchange::options(&policy, route, None, extensions.get());
        let sender = Mutex::new(Sender {
            retry: self,
            stream: Stream::take(&mut request, extensions, self),
            request,
            extensions,
            next,
            redirected: false,
        });
        Box::pin(async move {
            let mut call = pin!(Retrying::new(&*policy, options));
            let sender = &sender;
            let send = |_: &mut _, number| send(sender, number);
            let ended = poll_fn(|cx| call.as_mut().poll(&mut { sender }, send, cx)).await;
            let mut response = ended.map_err(errors::finish)?;
            Outcome::attach(&call.progress, response.extensions_mut());
            Ok(response)
        })
    }
}

/// The retry loop and the attempt's future both need this, so they share it through a mutex. Only
/// the call's own poll and drop take it, so no waker can meet it locked.
struct Sender<'a> {
    retry: &'a Retry,
    /// What the next attempt will send.
    request: Request,
    stream: Option<Stream>,
    extensions: &'a mut Extensions,
    next: Next<'a>,
    /// Whether the last attempt followed a redirect.
    redirected: bool,
}

/// The call's extensions, which the middleware below borrows until an attempt ends or is dropped.
struct Loan<'a, 's> {
    extensions: Extensions,
    scope: Scope,
    sender: &'a Mutex<Sender<'s>>,
}

impl Drop for Loan<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if !self.extensions.is_empty() || self.scope.redirected {
            let mut sender = lock(self.sender);
            std::mem::swap(sender.extensions, &mut self.extensions);
            sender.redirected = self.scope.redirected;
        }
    }
}

async fn send(sender: &Mutex<Sender<'_>>, attempt: u32) -> Result<Response> {
    let mut loan = Loan {
        extensions: Extensions::new(),
        scope: Scope::default(),
        sender,
    };
    let Loan {
        extensions, scope, ..
    } = &mut loan;
    *scope = Scope::new(extensions);
    let (mut sending, limit) = {
        let mut sender = lock(sender);
        sender.redirected = false;
        std::mem::swap(sender.extensions, extensions);
        let (retry, next) = (sender.retry, sender.next.clone());
        let mut request = sender.take_request();
        retry.number(request.headers_mut(), attempt);
        match &sender.stream {
            Some(Stream::Recorded(tape)) => *request.body_mut() = Some(Body::wrap(tape.body())),
            Some(Stream::Made(factory)) => *request.body_mut() = Some((factory.0)()),
            None => {}
        }
        drop(sender);
        (
            scope.enter(move || next.run(request, extensions)),
            retry.response_limit,
        )
    };
    let sending = poll_fn(move |cx| scope.enter(|| sending.as_mut().poll(cx)));
    match limit {
        None => sending.await,
        // Boxed, so that calls which do not buffer do not carry its state.
        Some(limit) => Box::pin(buffer(sending, limit)).await,
    }
}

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

impl Sender<'_> {
    /// The request to send now. Its like stays for a retry.
    #[inline]
    fn take_request(&mut self) -> Request {
        // `try_clone` makes three needless allocations, but nothing else can share a body's bytes.
        if let Some(copy) = self.request.body().and_then(|_| self.request.try_clone()) {
            return copy;
        }
        let copy = Request::new(self.request.method().clone(), self.request.url().clone());
        let request = std::mem::replace(&mut self.request, copy);
        self.request.headers_mut().clone_from(request.headers());
        *self.request.version_mut() = request.version();
        if let Some(&timeout) = request.timeout() {
            *self.request.timeout_mut() = Some(timeout);
        }
        request
    }

    fn is_idempotent(&self) -> bool {
        let overrides = self.extensions.get::<Overrides>();
        let chosen = overrides.and_then(|overrides| overrides.idempotent);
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

impl<P> Adapter<P, Response, Error> for &Mutex<Sender<'_>> {
    type Error = Error;

    #[inline]
    fn judge(&mut self, _: &P, result: &mut Option<Result<Response>>) -> (Verdict, Option<u16>) {
        let result = &*result.get_or_insert_with(|| Err(Error::middleware(exchange::cut_off())));
        let (answer, usual, unsent) = match result {
            Ok(response) => {
                let (status, headers) = (response.status(), response.headers());
                let usual = classify::of_status(status);
                (Ok(Head { status, headers }), usual, false)
            }
            Err(error) => {
                let (fault, unsent) = errors::diagnose(error);
                (Err(errors::inner(error)), classify::of_fault(fault), unsent)
            }
        };
        let sender = lock(self);
        let reply = Reply {
            method: sender.request.method(),
            path: sender.request.url().path(),
            result: answer,
        };
        let mut verdict = sender.retry.judge(&reply, usual);
        if !verdict.is_success() || result.is_err() {
            let never_ran = unsent && sender.retry.retry_unsent && !sender.redirected;
            verdict.repeatable &= (verdict.is_success() || never_ran || sender.is_idempotent())
                && sender.recording().is_none_or(Recording::is_whole);
        }
        (verdict, reply.status().map(u16::from))
    }

    fn keep(&self, error: Error, _: &mut Verdict) -> Error {
        error
    }

    fn rewind(&mut self, failure: &mut Failure<Response, Error>) -> bool {
        // Rewinding wakes the last attempt's reader, so it must not happen under the lock.
        let recording = lock(self).recording().cloned();
        exchange::rewind(recording.as_ref(), failure, Error::middleware)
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
