//! A server for the examples to call.

use std::future::{IntoFuture, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::StatusCode;

/// Starts a server on loopback that fails two requests in three, and returns its URL.
pub(crate) async fn flaky_server() -> std::io::Result<String> {
    let requests = Arc::new(AtomicU32::new(0));
    let answer = move || match requests.fetch_add(1, Ordering::Relaxed) % 3 {
        2 => ready((StatusCode::OK, "hello")),
        _ => ready((StatusCode::SERVICE_UNAVAILABLE, "busy")),
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(url)
}
