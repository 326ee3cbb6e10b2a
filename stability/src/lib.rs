//! Whether a shock will heal, and how much load is safe.
//!
//! This crate is internal to Stormbreak: its Rust API may change in any release.

pub mod model;
pub mod scenario;
