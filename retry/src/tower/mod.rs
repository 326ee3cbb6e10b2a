//! Layers for tower services, such as hyper's client.
//!
//! For HTTP the layer is [`http::Retry`](crate::http::Retry), which knows statuses, `Retry-After`
//! and which requests are safe to repeat:
//!
//! ```
//! use hyper_util::client::legacy::Client;
//! use hyper_util::rt::TokioExecutor;
//! use stormbreak::Policy;
//! use stormbreak::http::Retry;
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # async fn example() -> Result<(), tower::BoxError> {
//! let client = ServiceBuilder::new()
//!     .layer(Retry::new(Policy::default()))
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//! let request = http::Request::get("http://localhost:8001/call").body(String::new())?;
//! let response = client.oneshot(request).await?;
//! # Ok(()) }
//! ```
//!
//! It wraps a client. An axum `Router` does not take it, since a route may not fail: keep the client
//! in the router's state.
//!
//! For any other service whose requests are `Clone`, it is [`RetryLayer`].
//!
//! # Readiness
//!
//! Both layers are ready when the service below is, and wait for it to be ready again before each
//! retry. That wait is part of the attempt, so `attempt_timeout` and the deadline bound it. A call
//! that is backing off or held at the gate keeps no reservation, such as a concurrency permit.

mod generic;
pub(crate) mod http;
mod idle;
mod ready;
mod stacking;

pub use self::generic::{RetryFuture, RetryLayer, RetryService};
pub use self::http::{HttpFuture, HttpService};
pub use self::idle::{IdleTimeoutFuture, IdleTimeoutService};
pub use crate::http::buffered::BufferedBody;
pub use crate::http::idle::IdleTimeoutBody;
pub use crate::http::replay::ReplayBody;
