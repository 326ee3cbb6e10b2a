//! Stormbreak's retrying caller and its live page.
//!
//! [`AgentA`] puts a lane for every mode behind HTTP routes.
//!
//! Internal: this API may change in any release.

mod agent;
mod args;
mod backends;
mod load;
mod modes;
mod page;
mod relay;
mod routes;
mod services;

pub use agent::{AgentA, Config};
pub use args::CallerArgs;
pub use modes::MAX_COUNT;
