//! Stormbreak's stability analysis.
//!
//! Internal: this API may change in any release.
