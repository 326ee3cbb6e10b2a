//! Stormbreak's load generator, live runs and log parser.
//!
//! Internal: this API may change in any release.

pub mod parse;
