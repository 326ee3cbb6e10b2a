//! A reqwest client that retries.
//!
//! ```no_run
//! # #[cfg(feature = "reqwest-013")]
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = stormbreak::reqwest::client(stormbreak::Policy::default())?;
//! let page = client.get("https://example.com/").send().await?.text().await?;
//! # Ok(()) }
//! ```
//!
//! The [`http`](crate::http) module says what is retried. [`Retry`] is an ordinary middleware, so
//! it also fits a client that you have: `ClientBuilder::new(client).with(Retry::new(policy))`.
//! Middleware added after it runs for each attempt, and middleware added before it once a call.
//!
//! # One request
//!
//! ```no_run
//! # async fn example(client: stormbreak::reqwest::Client) {
//! use stormbreak::Overrides;
//!
//! let result = client
//!     .post("https://example.com/search")
//!     .with_extension(Overrides::new().idempotent(true).max_attempts(5))
//!     .send()
//!     .await;
//! let outcome = stormbreak::reqwest::outcome(&result);
//! println!("{} attempts, stopped by {:?}", outcome.attempts(), outcome.stop_reason());
//! # }
//! ```
//!
//! # Errors
//!
//! A first attempt's error that no retry could cure comes back as it was. Any other holds an
//! [`Error`](crate::Error), which [`Error::find`](crate::Error::find) reaches and whose source is
//! the original. Either way the URL in it has lost its query and password.
//!
//! `is_timeout()` is true after a timeout, whether it was the policy's or reqwest's. For that the
//! error has to be a `reqwest::Error`, and the only kind that can be given a source calls itself a
//! body error. To print any error, use [`describe()`].

mod body;
mod describe;
mod errors;
mod middleware;
#[cfg(feature = "reqwest-013")]
mod pings;
mod redirects;
mod scope;

use std::fmt;
use std::sync::Arc;

pub use describe::describe;
use reqwest::{Body, Response};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};

use crate::StopReason;
use crate::http::{Outcome, Retry};

/// The type of a ready client. Its clones share connections and budgets.
pub type Client = ClientWithMiddleware;

/// A client that retries under a [`Policy`](crate::Policy) or a [`Retry`], with TLS and HTTP/2.
///
/// An HTTP/2 connection that goes silent under a request is pinged, and closed if it does not
/// answer. That takes one and a half times the policy's attempt timeout or deadline, as they are
/// when the client is made, but at least 0.75 s and at most 30 s.
///
/// # Errors
///
/// If reqwest cannot set up TLS or its resolver.
#[cfg(feature = "reqwest-013")]
pub fn client(retry: impl Into<Retry>) -> reqwest::Result<Client> {
    let retry = retry.into();
    let limits = retry.policy_for("").resolved();
    let attempt = limits
        .attempt_timeout
        .into_iter()
        .chain(limits.deadline)
        .min();
    client_from(pings::enable(reqwest::Client::builder(), attempt), retry)
}

/// A client that retries, made from your own builder.
///
/// It replaces one of the builder's settings: reqwest's own retries are turned off, since no budget
/// would count them. The builder's redirect policy holds. A `POST` whose connection was refused is
/// retried, unless a redirect came first.
///
/// With HTTP/2, set the builder's `http2_keep_alive_interval`. Without pings, every retry is sent
/// on the same connection even if it has gone silent.
///
/// # Errors
///
/// If the builder's settings are invalid.
pub fn client_from(
    builder: reqwest::ClientBuilder,
    retry: impl Into<Retry>,
) -> reqwest::Result<Client> {
    let client = builder.retry(redirects::watcher()).build()?;
    // Safe here, because the middleware hears of every redirect and then distrusts a refusal.
    let retry = retry.into().retry_unsent(true);
    let stack = ClientBuilder::new(client).with(retry);
    Ok(stack.with(redirects::FirstHop).build())
}

/// How many attempts a request took and why it stopped, whether it ended in a response or an error.
pub fn outcome(result: &reqwest_middleware::Result<Response>) -> Outcome {
    let error = match result {
        Ok(response) => return Outcome::of(response.extensions()),
        Err(error) => error,
    };
    let untouched = Outcome {
        attempts: 1,
        stop: Some(StopReason::NotRetryable),
    };
    crate::Error::find(error).map_or(untouched, Outcome::from)
}

/// A request extension that makes the body afresh for each attempt, in place of the request's own.
///
/// Use it to retry an upload that is too large to keep in memory.
///
/// ```no_run
/// # async fn example(client: stormbreak::reqwest::Client) -> reqwest_middleware::Result<()> {
/// # fn open_archive() -> reqwest::Body { reqwest::Body::default() }
/// use stormbreak::reqwest::BodyFactory;
///
/// let upload = client.put("https://example.com/archive");
/// upload.with_extension(BodyFactory::new(open_archive)).send().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct BodyFactory(Arc<dyn Fn() -> Body + Send + Sync>);

impl BodyFactory {
    /// Calls `make` once for each attempt.
    pub fn new(make: impl Fn() -> Body + Send + Sync + 'static) -> Self {
        Self(Arc::new(make))
    }
}

impl fmt::Debug for BodyFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyFactory").finish_non_exhaustive()
    }
}
