//! A real service behind this one, to which each request that meets no fault is passed on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, Version, header};
use axum::response::{IntoResponse, Response};
use stormbreak_service::ApiError;
use stormbreak_service::client::{deepest_cause, parse_http_url};

use crate::pool::Pool;

/// The head of an answer is waited for as long as its caller waits, and then this long. With no end, a
/// storm against a service that hangs would use up the sockets.
pub(crate) const ABANDONED_WAIT: Duration = Duration::from_secs(10);

/// The one address that requests are passed on to. Nothing in a request can change it.
#[derive(Clone, Debug)]
pub struct Upstream {
    /// For a request that names none, as in HTTP/1.0.
    host: HeaderValue,
    pool: Arc<Pool>,
}

impl Upstream {
    /// Reads the value of `--upstream`.
    ///
    /// # Errors
    ///
    /// If it is more or less than a plain HTTP host and port.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = parse_http_url(text)?;
        if url.path() != "/" || url.query().is_some() || url.authority().contains('@') {
            return Err("takes only a host and a port, such as http://127.0.0.1:8080; each request keeps its own path".to_owned());
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
        Ok(Self {
            host: (url.authority().parse()).map_err(|error| format!("not a host: {error}"))?,
            pool: Arc::new(Pool::new(format!("{host}:{port}"))),
        })
    }

    async fn send(&self, mut request: Request) -> Result<Response, ApiError> {
        if request.uri().authority().is_some() {
            let path = request.uri().path_and_query().cloned();
            *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
        }
        *request.version_mut() = Version::HTTP_11;
        strip_hop_headers(request.headers_mut());
        (request.headers_mut().entry(header::HOST)).or_insert_with(|| self.host.clone());
        let response = self.pool.send(request).await.map_err(|error| {
            let message = format!("no answer from the upstream: {}", deepest_cause(&*error));
            ApiError::new(StatusCode::BAD_GATEWAY, message)
        })?;
        let mut response = response.map(Body::new);
        *response.version_mut() = Version::HTTP_11;
        strip_hop_headers(response.headers_mut());
        Ok(response)
    }
}

/// Takes out what is about one connection (RFC 9110, section 7.6.1). hyper frames the body anew.
fn strip_hop_headers(headers: &mut HeaderMap) {
    const OF_ONE_HOP: [&str; 5] = [
        "connection",
        "keep-alive",
        "proxy-connection",
        "upgrade",
        "expect",
    ];
    // One pass is quicker than a look-up for each, and most messages have none.
    if !headers
        .keys()
        .any(|name| OF_ONE_HOP.contains(&name.as_str()) || name == header::TRANSFER_ENCODING)
    {
        return;
    }
    let listed: Vec<_> = headers
        .get_all(header::CONNECTION)
        .iter()
        .cloned()
        .collect();
    let listed = listed
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|it| it.split(','));
    let frames_the_body = |name: &&str| {
        ["content-length", "transfer-encoding"]
            .iter()
            .any(|it| name.eq_ignore_ascii_case(it))
    };
    for name in listed
        .map(str::trim)
        .filter(|it| !frames_the_body(it))
        .chain(OF_ONE_HOP)
    {
        headers.remove(name);
    }
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
}

/// One request on its way through a lane, and then its answer. The handler and the lane share it.
#[derive(Debug)]
pub(crate) struct Errand {
    upstream: Arc<Upstream>,
    stage: Mutex<Stage>,
}

#[derive(Debug, Default)]
pub(crate) enum Stage {
    Unsent(Request),
    #[default]
    Underway,
    Answered(Response),
}

impl Errand {
    pub(crate) fn new(upstream: &Arc<Upstream>, request: Request) -> Arc<Self> {
        Arc::new(Self {
            upstream: upstream.clone(),
            stage: Mutex::new(Stage::Unsent(request)),
        })
    }

    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn take(&self) -> Stage {
        std::mem::take(&mut self.stage())
    }

    /// Passes the request on, and says whether the upstream did its part.
    pub(crate) async fn run(&self) -> bool {
        let Stage::Unsent(request) = self.take() else {
            return false;
        };
        let response = self.upstream.send(request).await.into_response();
        let status = response.status();
        *self.stage() = Stage::Answered(response);
        !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS
    }
}
