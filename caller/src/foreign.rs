//! A hop that stands for another system: it retries only some failures, and takes no advice.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::Extensions;
use reqwest::{Request, Response, StatusCode};
use reqwest_middleware::{ClientBuilder, Error, Middleware, Next};
use stormbreak::Verdict;
use stormbreak::http::Retry;
use stormbreak_scenario::{Failure, RetryOn};

/// Adds `retry` to a client that makes one call.
pub(crate) fn layers(
    client: ClientBuilder,
    retry: Retry,
    retry_on: RetryOn,
    hedges: bool,
) -> ClientBuilder {
    let retry = retry.classify(move |reply| match reply.status() {
        Some(StatusCode::TOO_MANY_REQUESTS) => Some(retry_on.verdict(Failure::RateLimit)),
        Some(status) => status
            .is_server_error()
            .then(|| retry_on.verdict(Failure::Error)),
        None => (reply.error()?.to_string() == AFTER_TIMEOUT).then(Verdict::permanent),
    });
    client.with(retry).with(Filter {
        // A hedge would look like the attempt after a timeout.
        ends_at_timeout: !retry_on.timeout && !hedges,
        is_unanswered: AtomicBool::new(false),
    })
}

const AFTER_TIMEOUT: &str = "a timeout is not retried";

/// The library cuts an attempt off by dropping it, and asks no classifier. So it is the attempt
/// after that which ends the call, unsent.
struct Filter {
    ends_at_timeout: bool,
    is_unanswered: AtomicBool,
}

#[async_trait::async_trait]
impl Middleware for Filter {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        if self.is_unanswered.swap(true, Relaxed) && self.ends_at_timeout {
            return Err(Error::Middleware(anyhow::anyhow!(AFTER_TIMEOUT)));
        }
        let mut result = next.run(request, extensions).await;
        self.is_unanswered.store(false, Relaxed);
        // With its headers goes any advice.
        result
            .iter_mut()
            .for_each(|response| response.headers_mut().clear());
        result
    }
}
