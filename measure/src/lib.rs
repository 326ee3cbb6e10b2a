//! What happened in a Stormbreak run: events, log lines, the log parser, figures and requirements.
//!
//! Internal: this API may change in any release.

pub mod event;
mod frame;
mod knobs;
pub mod line;
mod outline;
pub mod parse;
mod recorder;
mod repeats;
pub mod require;
pub mod results;
pub mod statistics;
pub mod summary;

pub use frame::{Disturbance, DisturbanceKind, Frame};
pub use knobs::Knobs;
pub use outline::{HopOutline, Outline, ServiceOutline};
pub use recorder::{
    Absorb, BUDGET_CHANGES, Bins, Measured, Recorder, Series, ServiceSlice, Slice, WAIT_GROUPS,
    WaitCounts,
};
pub use repeats::Repeats;
