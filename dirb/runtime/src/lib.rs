//! Stormbreak's learned retry-budget controller at run time.
//!
//! Internal: this API may change in any release.
