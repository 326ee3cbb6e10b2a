//! What Stormbreak's two agents share: listening, calling, logging, guards and shutdown.
//!
//! Internal: this API may change in any release.

mod api;
pub mod client;
pub mod descriptors;
mod guard;
mod health;
mod lifecycle;
mod listener;
pub mod log;
mod metrics;
mod server;
pub mod standalone;
mod stderr;
pub mod wire;

pub use api::{ApiError, JsonBody, Params, finish_router};
pub use guard::Guard;
pub use health::Probe;
pub use lifecycle::Lifecycle;
pub use listener::{ListenError, Listener};
pub use metrics::Metrics;
pub use server::{ResetConnection, serve};
