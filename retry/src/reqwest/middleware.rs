//! [`Retry`] as a reqwest middleware.

use std::future::poll_fn;
use std::io;
use std::pin::pin;

use http::{Extensions, StatusCode};
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::scope::Scope;
use super::{BodyFactory, errors};
use crate::call::CallOptions;
use crate::http::buffered::BufferedBody;
use crate::http::classify::{self, Head};
use crate::http::exchange::{self, Exchange};
use crate::http::replay::Recording;
use crate::http::{Reply, Retry, endpoint};
use crate::{Overrides, Verdict};

#[async_trait::async_trait]
impl Middleware for Retry {
    async fn handle(
        &self,
        request: Request,
        ext: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        Sender::new(self, self.retry_unsent, request, ext, next)
            .run()
            .await
    }
}

/// The middleware of a client whose redirect policy reports to the scope.
pub(super) struct WatchingRedirects(pub(super) Retry);

#[async_trait::async_trait]
impl Middleware for WatchingRedirects {
    async fn handle(
        &self,
        request: Request,
        ext: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        Sender::new(&self.0, true, request, ext, next).run().await
    }
}

struct Sender<'a> {
    retry: &'a Retry,
    retry_unsent: bool,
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

impl<'a> Sender<'a> {
    fn new(
        retry: &'a Retry,
        retry_unsent: bool,
        request: Request,
        extensions: &'a mut Extensions,
        next: Next<'a>,
    ) -> Self {
        Self {
            retry,
            retry_unsent,
            request,
            stream: None,
            scope: Scope::new(extensions),
            extensions,
            next,
        }
    }

    async fn run(&mut self) -> Result<Response> {
        if self.scope.is_entered() {
            let request = self.take_request();
            return self.next.clone().run(request, self.extensions).await;
        }
        self.stream = self.take_stream();
        let (method, url) = (self.request.method(), self.request.url());
        let options = CallOptions {
            endpoint: endpoint::key(method, url.path()),
            ..CallOptions::default()
        };
        let policy = self.retry.policy_for(url.authority());
        let paced = pin!(exchange::begin(policy, options, self.extensions.get()));
        exchange::run(self, paced).await.map_err(errors::finish)
    }

    fn take_stream(&mut self) -> Option<Stream> {
        let body = self.request.body_mut();
        if let Some(factory) = self.extensions.get::<BodyFactory>() {
            *body = None;
            return Some(Stream::Made(factory.clone()));
        }
        let stream = body.take_if(|body| body.as_bytes().is_none())?;
        let limit = self.retry.replay_limit.unwrap_or(0);
        Some(Stream::Recorded(Recording::new(stream, limit)))
    }

    /// Takes the request and leaves a copy.
    fn take_request(&mut self) -> Request {
        let request = &self.request;
        // `try_clone` makes three needless allocations, but nothing else can share a body's bytes.
        let with_body = request.body().and_then(|_| request.try_clone());
        let copy = with_body.unwrap_or_else(|| {
            let mut copy = Request::new(request.method().clone(), request.url().clone());
            copy.headers_mut().clone_from(request.headers());
            *copy.version_mut() = request.version();
            if let Some(&timeout) = request.timeout() {
                *copy.timeout_mut() = Some(timeout);
            }
            copy
        });
        std::mem::replace(&mut self.request, copy)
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
            self.next.clone().run(request, self.extensions)
        };
        let scope = &mut self.scope;
        let buffering = {
            let result = poll_fn(|cx| scope.enter(|| sending.as_mut().poll(cx))).await;
            match (result.map_err(errors::redact)?, self.retry.response_limit) {
                // Boxed, so that calls which do not buffer do not carry its state.
                (response, Some(limit)) if response.status().is_success() => {
                    Box::pin(buffer(response, limit))
                }
                (response, _) => return Ok(response),
            }
        };
        buffering.await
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
        let never_ran = unsent && self.retry_unsent && !self.scope.redirected;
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
}

async fn buffer(response: Response, limit: usize) -> Result<Response> {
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
