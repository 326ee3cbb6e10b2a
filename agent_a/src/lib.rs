//! Stormbreak's retrying caller and its live page.
//!
//! Internal: this API may change in any release.
