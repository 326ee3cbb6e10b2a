//! The yardstick for agent_b's throughput: axum giving the same answer, and doing nothing else.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::any;
use axum::serve::ListenerExt;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!(
        "bare axum is listening on http://{}",
        listener.local_addr()?
    );
    let answer = async || {
        (
            [(CONTENT_TYPE, "application/json")],
            r#"{"result":"success"}"#,
        )
    };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, Router::new().route("/call", any(answer))).await
}
