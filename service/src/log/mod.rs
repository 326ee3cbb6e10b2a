//! The agents' JSON Lines log.

pub mod format;
mod timestamp;

pub use timestamp::{Timestamp, micros};
