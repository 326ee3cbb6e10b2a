//! Stormbreak's discrete-event simulator.
//!
//! Internal: this API may change in any release.
