//! Stormbreak's load generator and live runs.
//!
//! Internal: this API may change in any release.

mod lateness;
pub mod live;
pub mod triggers;
pub mod up;

pub use agent_a::{MAX_COUNT, Url, parse_http_url};
pub use stormbreak_service::standalone::parse_duration;
