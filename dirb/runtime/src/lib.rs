//! DIRB at run time: a small network that retunes a retry budget from what callers can see.
//!
//! An engine records attempts in a [`Window`]. Every few seconds it hands the window's
//! [`Telemetry`] to a [`Controller`], which turns it into [`Features`], runs a [`Model`] and
//! answers with the [`Knobs`](stormbreak_measure::Knobs) to set. Nothing here reads a clock or does I/O, so the simulator,
//! the live caller and the trainer share all of it.
//!
//! This crate is internal: its Rust API may change in any release.

mod controller;
mod features;
mod histogram;
mod model;
mod network;
mod proxy;
mod space;
mod steering;
mod tally;
mod telemetry;
mod window;
mod windows;

pub use controller::{Controller, Decision, Fallback};
pub use features::{FEATURE_COUNT, FEATURE_NAMES, Feature, Features, Observer};
pub use model::{Model, ModelError, Normalisation};
pub use network::{Layer, Network};
pub use proxy::ProxyWindow;
pub use space::{ActionSpace, MINIMUMS, PERCENTS, grid_position};
pub use steering::{Retuning, Steering};
pub use tally::{Counts, Tally};
pub use telemetry::{BudgetState, Telemetry, TelemetryError};
pub use window::Window;
pub use windows::{Windows, WindowsError};
