//! Other systems' retry configs and logs, in and out.
//!
//! Internal: this API may change in any release.

pub mod config;
pub mod import;
