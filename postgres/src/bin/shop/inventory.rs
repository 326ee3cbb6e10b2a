//! The service that owns the database.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use deadpool_postgres::{Manager, Pool};
use tokio_postgres::{Config, NoTls};

/// The sleep stands for a query that takes 50 to 150 ms, so ten connections serve 100 a second.
const QUERY: &str = "SELECT count, pg_sleep(0.05 + random() / 10) FROM stock WHERE item = $1";

pub(crate) fn app(database: Config) -> anyhow::Result<Router> {
    let pool = Pool::builder(Manager::new(database, NoTls))
        .max_size(10)
        .build()?;
    Ok(Router::new().route("/stock", get(stock)).with_state(pool))
}

async fn stock(State(pool): State<Pool>) -> Result<String, StatusCode> {
    match count(&pool, "umbrella").await {
        Ok(count) => Ok(count.to_string()),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}

async fn count(pool: &Pool, item: &str) -> anyhow::Result<i32> {
    let connection = pool.get().await?;
    let query = connection.prepare_cached(QUERY).await?;
    Ok(connection
        .query_one(&query, &[&item])
        .await?
        .try_get("count")?)
}
