//! One suite over real sockets, run through both reqwest and tower.

/// Runs each `async fn(Via)` once for each adapter.
macro_rules! through_each_adapter {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[tokio::test]
            async fn reqwest() {
                super::$test(crate::http::client::Via::Reqwest).await;
            }

            #[tokio::test]
            async fn tower() {
                super::$test(crate::http::client::Via::Tower).await;
            }
        })*
    };
}

mod bodies;
pub(crate) mod client;
mod failures;
mod hedging;
mod idle;
mod limits;
mod overrides;
mod peek;
mod refusals;
mod reqwest_only;
mod retry_after;
mod safety;
pub(crate) mod server;
mod statuses;
