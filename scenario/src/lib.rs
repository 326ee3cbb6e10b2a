//! Stormbreak's scenario files, modes, backend rules, events and measures.
//!
//! Internal: this API may change in any release.

pub mod event;
pub mod measure;
pub mod require;
pub mod summary;
