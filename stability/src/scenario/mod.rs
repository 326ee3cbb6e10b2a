//! The stability of a user's own scenario.
//!
//! Every answer comes from one experiment: hold a steady load, shock a service, and time the
//! recovery. Two engines can run it, a mean-field model and the simulator, and the searches, the
//! map and the remedies do not care which.

mod assessment;
mod demand;
mod dimensions;
mod effort;
mod experiment;
mod futility;
mod health;
mod idle;
mod map;
mod mean_field;
mod notes;
mod picture;
mod reach;
mod remedy;
mod scale;
mod schedule;
mod search;
mod simulated;
mod subject;
mod text;
mod unqueued;

pub use assessment::{
    Assessment, AssessmentError, GraphFinding, LoopFinding, Method, ModeAssessment,
};
pub use map::RecoveryMap;
pub use remedy::{Change, HopEnds, Remedy};
pub use search::{Finding, Verdict};
