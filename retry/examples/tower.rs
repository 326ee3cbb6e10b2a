//! The HTTP layer on hyper's client: `cargo run -p stormbreak --example tower`.

mod support;

use std::time::Duration;

use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use stormbreak::Settings;
use stormbreak::http::{Outcome, Retry};
use tower::{BoxError, ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = support::flaky_server().await?;
    let policy = Settings::new().deadline(Duration::from_secs(5)).build()?;

    // Below the retry layer, the limit counts attempts, and a call in backoff holds no permit.
    let client = ServiceBuilder::new()
        .layer(Retry::new(policy))
        .concurrency_limit(64)
        .service(Client::builder(TokioExecutor::new()).build_http());

    let request = http::Request::put(url).body(String::from("sent again with each attempt"))?;
    let response = client.oneshot(request).await?;
    let attempts = Outcome::of(response.extensions()).attempts();
    let body = response.into_body().collect().await?.to_bytes();
    println!("{body:?} on attempt {attempts}");
    Ok(())
}
