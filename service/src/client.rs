//! The client of an agent's routes.

use std::error::Error;
use std::time::Duration;

use reqwest::{ClientBuilder, redirect, retry};
pub use reqwest::{Method, RequestBuilder, StatusCode, Url, header};
use serde::Deserialize;

use crate::wire::IDLE_CONNECTION_LIMIT;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// The start of every HTTP client in the testbed: a request is sent once, to the address given.
pub fn builder() -> ClientBuilder {
    // Each of these would send requests that nobody counts, or send a token somewhere else.
    reqwest::Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        // Closing first means never sending on a connection that an agent is closing.
        .pool_idle_timeout(IDLE_CONNECTION_LIMIT / 2)
}

/// A client of one agent. Clones share its connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    max_bytes: usize,
}

/// What an agent answered.
#[derive(Debug)]
pub struct Reply {
    /// Its status, which may be any.
    pub status: StatusCode,
    /// Its body. One that is longer than the client's limit may be only the start.
    pub body: Vec<u8>,
}

impl Client {
    /// A client of the routes under `base`. An exchange ends after `timeout`, or once more than
    /// `max_bytes` have been read.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build a client.
    pub fn new(base: Url, timeout: Duration, max_bytes: usize) -> reqwest::Result<Self> {
        let http = builder().connect_timeout(CONNECT_LIMIT).timeout(timeout);
        Ok(Self {
            http: http.build()?,
            base,
            max_bytes,
        })
    }

    /// The agent's scheme, host and port. Unlike its URL, these hold no secret.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// A request for `route`, such as `/policy`, with `query` or else with that of the base URL.
    pub fn request(&self, method: Method, route: &str, query: Option<&str>) -> RequestBuilder {
        let mut url = self.base.clone();
        let prefix = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}{route}"));
        url.set_query(query.or(self.base.query()));
        self.http.request(method, url)
    }

    /// Sends `request`, and reads the answer.
    ///
    /// # Errors
    ///
    /// The [`deepest_cause`], if no whole answer came.
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply, String> {
        let cause = |error: reqwest::Error| deepest_cause(&error);
        let mut response = request.send().await.map_err(cause)?;
        let (status, mut body) = (response.status(), Vec::new());
        while body.len() <= self.max_bytes
            && let Some(chunk) = response.chunk().await.map_err(cause)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, body })
    }
}

impl Reply {
    /// The message, if the body is an [`ApiError`](crate::ApiError)'s.
    pub fn error(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        let refusal: Refusal = serde_json::from_slice(&self.body).ok()?;
        Some(refusal.error)
    }
}

/// What went wrong at bottom. reqwest's own text never says, and holds the URL with any secret in it.
pub fn deepest_cause(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |&error| error.source());
    causes
        .last()
        .map_or_else(|| "no answer".to_owned(), ToString::to_string)
}

/// Parses the URL of an agent or a target. `http://` may be left out.
///
/// # Errors
///
/// If it is no URL, or not plain HTTP.
pub fn parse_http_url(text: &str) -> Result<Url, String> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    match Url::parse(&format!("{scheme}{text}")) {
        Ok(url) if url.scheme() == "http" => Ok(url),
        Ok(_) => Err("the testbed speaks only plain http://".to_owned()),
        Err(error) => Err(format!("not a URL: {error}")),
    }
}
