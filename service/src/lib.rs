//! What Stormbreak's two agents share: listening, logging, guards and shutdown.
//!
//! Internal: this API may change in any release.

pub mod log;
