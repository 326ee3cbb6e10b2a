//! How Stormbreak's agents make calls over HTTP, through the retry crate.
//!
//! A [`Caller`] holds the connections to the services that it calls. Each mode is a [`Lane`] on it,
//! with policy state of its own. agent_a makes the clients' calls this way, and agent_b those of one
//! service to another.
//!
//! Internal: this API may change in any release.

mod addresses;
mod attempt;
mod call;
mod caller;
mod foreign;
mod lane;
mod meters;
mod modes;
mod patience;
#[cfg(feature = "peers")]
mod peers;
mod sockets;
mod tally;

pub use addresses::{Addresses, find_service};
pub use call::{CallReport, CallSpec};
pub use caller::{Caller, MAX_CALLS_IN_FLIGHT, Overloaded};
pub use lane::Lane;
pub use modes::{check_available, runnable_lanes};
pub use tally::Tally;
