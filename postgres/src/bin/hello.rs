//! A healthy service that only answers, so that the cost of a layer shows in full.

use axum::Router;
use axum::routing::get;
use clap::{Parser, ValueEnum};
use stormbreak::Shield;
use tokio::net::TcpListener;
use tower::layer::util::Identity;

#[derive(Parser)]
struct Args {
    layer: Layer,
}

#[derive(Clone, ValueEnum)]
enum Layer {
    Bare,
    /// One that does nothing, to show what axum charges for any layer.
    Empty,
    Shield,
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let app = Router::new().route("/", get(async || "Hello, world!"));
    let app = match Args::parse().layer {
        Layer::Bare => app,
        Layer::Empty => app.layer(Identity::new()),
        Layer::Shield => app.layer(Shield::new()),
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, app).await
}
