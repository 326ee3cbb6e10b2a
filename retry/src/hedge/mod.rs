//! Hedging: how long an attempt may take before another is sent beside it.

mod delays;
mod rule;

pub(crate) use delays::Delays;
pub use rule::{Hedge, HedgeAfter};
