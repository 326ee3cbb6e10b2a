//! The stability of a user's own scenario.
//!
//! Every answer comes from one experiment: hold a steady load, stall the backend, and time the
//! recovery. Two engines can run it, a mean-field model and the simulator, and the searches, the
//! map and the remedies do not care which.

mod assessment;
mod experiment;
mod map;
mod mean_field;
mod picture;
mod remedy;
mod scale;
mod schedule;
mod search;
mod simulated;
mod subject;
mod text;

pub use assessment::{Assessment, Method, ModeAssessment};
pub use map::RecoveryMap;
pub use remedy::{Change, Remedy};
pub use search::{Finding, Verdict};
