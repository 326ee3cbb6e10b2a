//! Requests and errors in the one shape that all routes use.

use std::fmt::Display;

use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::timeout;

use crate::wire::BODY_LIMIT;

const MAX_BODY_BYTES: usize = 64 * 1024;

/// An answer of the form `{"error": "..."}`.
#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    /// An error with any status.
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        let message = message.to_string();
        Self { status, message }
    }

    /// A 400. The message names the field, and what it takes.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// A 408, for a body that has taken longer than [`BODY_LIMIT`].
    pub fn stalled_body() -> Self {
        let message = format!("body: the rest did not arrive within {BODY_LIMIT:?}");
        Self::new(StatusCode::REQUEST_TIMEOUT, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.message }))).into_response()
    }
}

/// A request's query parameters. Take each that the route knows, then call
/// [`finish`](Self::finish), so that a misspelt one is not passed over.
#[derive(Debug)]
pub struct Params {
    given: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl Params {
    /// Takes the parameter `name`, if it is there.
    ///
    /// # Errors
    ///
    /// If it is given twice, or `parse` refuses it.
    pub fn take<T, E: Display>(
        &mut self,
        name: &'static str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, ApiError> {
        self.known.push(name);
        let mut values = self.given.extract_if(.., |(key, _)| key == name);
        match (values.next(), values.next()) {
            (None, _) => Ok(None),
            (Some((_, value)), None) => parse(&value)
                .map(Some)
                .map_err(|error| ApiError::bad_request(format!("{name}: {error}"))),
            _ => Err(ApiError::bad_request(format!("{name}: give it only once"))),
        }
    }

    /// The parameters that have not been taken, as a query to pass on, if there are any.
    pub fn rest(self) -> Option<String> {
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let pair = |(key, value): &(String, String)| format!("{}={}", encode(key), encode(value));
        let pairs: Vec<String> = self.given.iter().map(pair).collect();
        (!pairs.is_empty()).then(|| pairs.join("&"))
    }

    /// Checks that every parameter has been taken.
    ///
    /// # Errors
    ///
    /// If one is left.
    pub fn finish(self) -> Result<(), ApiError> {
        let Some((name, _)) = self.given.first() else {
            return Ok(());
        };
        let known = match self.known.as_slice() {
            [] => "none".to_owned(),
            known => known.join(" and "),
        };
        Err(ApiError::bad_request(format!(
            "{name}: unknown parameter; this route takes {known}"
        )))
    }
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Query(given) = Query::try_from_uri(&parts.uri).map_err(ApiError::bad_request)?;
        let known = Vec::new();
        Ok(Self { given, known })
    }
}

/// A JSON object in a request's body. It needs no content type, since `curl -d` sends the wrong one.
#[derive(Debug)]
pub struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let whole = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES);
        let bytes = (timeout(BODY_LIMIT, whole).await)
            .map_err(|_| ApiError::stalled_body())?
            .map_err(|error| {
                let message =
                    format!("body: takes at most {MAX_BODY_BYTES} bytes of JSON ({error})");
                ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
            })?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let object: serde_json::Map<_, _> = serde_json::from_slice(bytes).map_err(|error| {
            ApiError::bad_request(format!("body: takes a JSON object ({error})"))
        })?;
        serde_path_to_error::deserialize(serde_json::Value::Object(object))
            .map(Self)
            .map_err(ApiError::bad_request)
    }
}

/// Adds what both agents have: `/healthz`, `/metrics`, and JSON errors for all other requests.
pub fn finish_router(
    router: Router,
    render_metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> Router {
    let text = [(
        header::CONTENT_TYPE,
        "text/plain; version=0.0.4; charset=utf-8",
    )];
    router
        .route("/healthz", get(async || Json(json!({ "status": "ok" }))))
        .route("/metrics", get(async move || (text, render_metrics())))
        .fallback(async |uri: Uri| {
            let message = format!("there is no route {}", uri.path());
            ApiError::new(StatusCode::NOT_FOUND, message)
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            let message = format!(
                "{} does not take {method}; see the Allow header",
                uri.path()
            );
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message)
        })
}
