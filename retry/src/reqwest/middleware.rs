//! [`Retry`] as a reqwest middleware.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;

use http::{Extensions, StatusCode};
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::scope::Scope;
use super::{BodyFactory, errors};
use crate::http::buffered::BufferedBody;
use crate::http::classify::{self, Head};
use crate::http::exchange::{self, Exchange, Facts};
use crate::http::replay::Recording;
use crate::http::{Reply, Retry};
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
        let scope = Scope::new(extensions);
        if scope.is_entered() {
            return next.run(request, extensions);
        }
        let policy = self.policy_for(request.url().authority());
        let sender = Sender {
            retry: self,
            stream: Stream::take(&mut request, extensions, self),
            request,
            extensions,
            next,
            scope,
        };
        Box::pin(exchange::run(sender, policy))
    }
}

struct Sender<'a> {
    retry: &'a Retry,
    /// What the next attempt will send.
    request: Request,
    stream: Option<Stream>,
    extensions: &'a mut Extensions,
    next: Next<'a>,
    scope: Scope,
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
        overrides
            .and_then(|overrides| overrides.idempotent)
            .unwrap_or_else(|| {
                classify::is_idempotent(self.request.method(), self.request.headers())
            })
    }
}

impl Exchange for Sender<'_> {
    type Response = Response;
    type Error = Error;
    type Failed = Error;

    fn facts(&self) -> Facts<'_> {
        Facts {
            method: self.request.method(),
            path: self.request.url().path(),
            deadline: None,
            overrides: self.extensions.get(),
        }
    }

    async fn send(&mut self, attempt: u32) -> Result<Response> {
        self.scope.redirected = false;
        let mut sending = {
            let mut request = self.take_request();
            self.retry.number(request.headers_mut(), attempt);
            match &self.stream {
                Some(Stream::Recorded(tape)) => *request.body_mut() = Some(Body::wrap(tape.body())),
                Some(Stream::Made(factory)) => *request.body_mut() = Some((factory.0)()),
                None => {}
            }
            let (next, extensions) = (self.next.clone(), &mut *self.extensions);
            self.scope.enter(move || next.run(request, extensions))
        };
        let scope = &mut self.scope;
        let sending = poll_fn(move |cx| scope.enter(|| sending.as_mut().poll(cx)));
        match self.retry.response_limit {
            None => sending.await,
            // Boxed, so that calls which do not buffer do not carry its state.
            Some(limit) => Box::pin(buffer(sending, limit)).await,
        }
    }

    fn judge(&self, result: &Result<Response>) -> Verdict {
        let (result, usual, unsent) = match result {
            Ok(response) => {
                let (status, headers) = (response.status(), response.headers());
                (
                    Ok(Head { status, headers }),
                    classify::of_status(status),
                    false,
                )
            }
            Err(error) => {
                let (fault, unsent) = errors::diagnose(error);
                (Err(errors::inner(error)), classify::of_fault(fault), unsent)
            }
        };
        let reply = Reply {
            method: self.request.method(),
            path: self.request.url().path(),
            result,
        };
        let verdict = self.retry.judge(&reply, usual);
        let never_ran = unsent && self.retry.retry_unsent && !self.scope.redirected;
        if verdict.is_success() || never_ran || self.is_idempotent() {
            verdict
        } else {
            verdict.not_repeatable()
        }
    }

    fn recording(&self) -> Option<&Recording> {
        match &self.stream {
            Some(Stream::Recorded(recording)) => Some(recording),
            _ => None,
        }
    }

    fn status(response: &Response) -> StatusCode {
        response.status()
    }

    fn extensions(response: &mut Response) -> &mut Extensions {
        response.extensions_mut()
    }

    fn error(error: io::Error) -> Error {
        Error::middleware(error)
    }

    fn failed(error: crate::Error<Error>) -> Error {
        errors::finish(error)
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
