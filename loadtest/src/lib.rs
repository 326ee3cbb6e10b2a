//! Stormbreak's load generator and live runs.
//!
//! Internal: this API may change in any release.

mod lateness;
pub mod live;
mod sockets;
pub mod triggers;
pub mod up;
