//! Stormbreak's failing backend.
//!
//! Internal: this API may change in any release.
