//! Stormbreak's scenario files, modes, backend rules, events and measures.
//!
//! Internal: this API may change in any release.
