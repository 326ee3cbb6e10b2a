//! A shop of two services: `storefront` calls `inventory`, which queries PostgreSQL.

mod inventory;
mod protection;
mod storefront;

use std::net::SocketAddr;

use clap::{Parser, Subcommand};
use protection::Protection;
use tokio::net::TcpListener;

#[derive(Parser)]
struct Args {
    /// `plain`, `limit-N` or `stormbreak`.
    #[arg(long, default_value = "stormbreak")]
    protection: Protection,
    /// Where to listen.
    #[arg(long, default_value = "127.0.0.1:0")]
    addr: SocketAddr,
    #[command(subcommand)]
    service: Service,
}

#[derive(Subcommand)]
enum Service {
    /// Serves `/product` to shoppers.
    Storefront {
        /// The inventory service's URL.
        inventory: reqwest::Url,
    },
    /// Serves `/stock` to the storefront.
    Inventory {
        /// As in `postgres://user:password@host/database`.
        #[arg(env = "DATABASE_URL", hide_env_values = true)]
        database: tokio_postgres::Config,
    },
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let app = match args.service {
        Service::Storefront { inventory } => {
            storefront::app(args.protection.client()?, &inventory)?
        }
        Service::Inventory { database } => inventory::app(database)?,
    };
    let listener = TcpListener::bind(args.addr).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, args.protection.server(app)).await?)
}
