//! The service that shoppers call.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use reqwest::Url;
use stormbreak::reqwest::Client;

pub(crate) fn app(client: Client, inventory: &Url) -> anyhow::Result<Router> {
    let state = (client, inventory.join("stock")?);
    Ok(Router::new()
        .route("/product", get(product))
        .with_state(state))
}

async fn product(State((client, url)): State<(Client, Url)>) -> Result<String, StatusCode> {
    match stock(&client, url).await {
        Ok(count) => Ok(format!("Umbrella: {count} in stock\n")),
        Err(_) => Err(StatusCode::SERVICE_UNAVAILABLE),
    }
}

async fn stock(client: &Client, url: Url) -> anyhow::Result<String> {
    let response = client.get(url).send().await?;
    Ok(response.error_for_status()?.text().await?)
}
