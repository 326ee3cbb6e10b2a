//! Other retry crates, each with its own jitter and its own idea of what to retry, held to the
//! same limits as our modes.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Response;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, RequestBuilder};
use reqwest_retry::RetryableStrategy;
use reqwest_retry::policies::ExponentialBackoff;
use reqwest_retry::{DefaultRetryableStrategy, RetryTransientMiddleware, Retryable};
use stormbreak::StopReason;
use stormbreak::unstable::Resolved;
use stormbreak_scenario::{Peer, bounds};
use tokio::time::timeout;

use crate::attempt::Trace;

type Answer = reqwest_middleware::Result<Response>;

/// Makes one call through `peer`, and says why it stopped unless it succeeded.
pub(crate) async fn call(
    peer: Peer,
    limits: &Resolved,
    http: &reqwest::Client,
    trace: &Arc<Trace>,
    request: impl Fn(&ClientWithMiddleware) -> RequestBuilder,
) -> Option<StopReason> {
    let send = |client: &ClientWithMiddleware| match limits.attempt_timeout {
        Some(limit) => request(client).timeout(limit).send(),
        None => request(client).send(),
    };
    // Neither crate guards its arithmetic against waits of centuries.
    let cap = limits.cap.min(bounds::DURATION);
    let base = limits.base.min(cap);
    let attempts_left = || trace.progress().attempts < limits.max_attempts;
    let client = ClientBuilder::new(http.clone());
    let call = async {
        match peer {
            Peer::ReqwestRetry => {
                let policy = ExponentialBackoff::builder()
                    .retry_bounds(base, cap)
                    // It takes only whole factors.
                    .base(limits.factor.round() as u32)
                    .build_with_max_retries(limits.max_attempts - 1);
                let retry = RetryTransientMiddleware::new_with_policy(policy);
                send(&client.with(retry).with_arc(trace.clone()).build()).await
            }
            Peer::Backoff => {
                let client = client.with_arc(trace.clone()).build();
                let policy = backoff::ExponentialBackoffBuilder::new()
                    .with_initial_interval(base)
                    .with_multiplier(limits.factor)
                    .with_max_interval(cap)
                    .with_max_elapsed_time(None)
                    .build();
                // It knows no HTTP and has no attempt limit, so its users supply both.
                let attempt = || async {
                    match send(&client).await {
                        answer if is_transient(&answer) && attempts_left() => {
                            Err(backoff::Error::transient(answer))
                        }
                        answer => Ok(answer),
                    }
                };
                let result = backoff::future::retry(policy, attempt).await;
                result.unwrap_or_else(|answer| answer)
            }
        }
    };
    match timeout(limits.deadline.unwrap_or(Duration::MAX), call).await {
        Err(_) => Some(StopReason::Deadline),
        Ok(Ok(response)) if response.status().is_success() => None,
        Ok(_) if attempts_left() => Some(StopReason::NotRetryable),
        Ok(_) => Some(StopReason::AttemptsExhausted),
    }
}

fn is_transient(answer: &Answer) -> bool {
    DefaultRetryableStrategy.handle(answer) == Some(Retryable::Transient)
}
