//! Stormbreak's retrying caller and its live page.
//!
//! A [`Caller`] holds the connections to the one target. Each mode is a [`Lane`] on it, with
//! policy state of its own. [`AgentA`] puts a lane for every mode behind HTTP routes, and a
//! scenario's run drives a single lane directly.
//!
//! Internal: this API may change in any release.

mod agent;
mod args;
mod attempt;
mod call;
mod caller;
mod lane;
mod load;
mod meters;
mod modes;
mod page;
#[cfg(feature = "peers")]
mod peers;
mod relay;
mod routes;
mod sockets;
mod tally;

pub use agent::{AgentA, Config};
pub use args::CallerArgs;
pub use call::{CallReport, CallSpec};
pub use caller::{Caller, MAX_COUNT, Overloaded};
pub use lane::{Lane, check_available};
