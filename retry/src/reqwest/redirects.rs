//! Noticing that an attempt was redirected, without touching the builder's redirect policy.
//!
//! reqwest's retry classifier lies below its redirects, and so is shown the result of each hop. The
//! exception is a hop whose body is a stream. Such a request is redirected only by dropping the
//! body, so the classifier is shown the hop after it.

use std::pin::Pin;

use http::{Extensions, Method};
use reqwest::{Request, Response, retry};
use reqwest_middleware::{Middleware, Next, Result};

use super::scope::{self, Sent};

/// A retry policy for reqwest that never retries, and reports redirects to the attempt.
pub(super) fn watcher() -> retry::Builder {
    retry::never().classify_fn(|hop| {
        scope::update(|scope| {
            scope.redirected |= hop.status().is_some_and(|status| status.is_redirection())
                || scope.sent.stream
                // A middleware below may have made the body a stream.
                || (hop.method() == Method::GET && !scope.sent.get);
        });
        hop.success()
    })
}

/// Tells the [`watcher`] what each attempt sends. It goes just below the retrying middleware.
pub(super) struct FirstHop;

impl Middleware for FirstHop {
    fn handle<'s: 'f, 'e: 'f, 'n: 'f, 'f>(
        &'s self,
        request: Request,
        extensions: &'e mut Extensions,
        next: Next<'n>,
    ) -> Pin<Box<dyn Future<Output = Result<Response>> + Send + 'f>> {
        let sent = Sent {
            stream: request.body().is_some_and(|body| body.as_bytes().is_none()),
            get: request.method() == Method::GET,
        };
        scope::update(|scope| scope.sent = sent);
        next.run(request, extensions)
    }
}
