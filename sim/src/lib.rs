//! Stormbreak's discrete-event simulator. It runs the library's own policy code in virtual time.
//!
//! Internal: this API may change in any release.

mod engine;
mod error;
mod generate;
mod runs;
mod tune;

pub use engine::Simulation;
pub use error::SimError;
pub use generate::generate;
pub use runs::{MOST_RUNS, check_lanes, compare, run, run_many};
pub use tune::{ByHop, Express, Gain, Standing, Trial, Tuned, Tuning};
