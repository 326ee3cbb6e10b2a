//! The two-queue model: the smallest system in which retries keep an overload going.
//!
//! A server and a retrier each add to next round's queues and each state their own slopes.
//! A [`System`] is their sum, so a remedy replaces one of them and leaves the other alone.

mod analysis;
mod contract;
mod parameters;
mod picture;
mod remedy;
mod rest;
mod retrier;
mod server;
mod state;
mod system;
mod text;
mod trajectory;

pub use analysis::{Analysis, ContractTable, Trajectory};
pub use contract::{Contracts, Member, RoundCheck, Standing};
pub use parameters::{ParameterError, Parameters};
pub use remedy::{Remedies, Sweep, Trial};
pub use rest::{FixedPoint, Rest, RestingLine};
pub use state::{Slopes, State};
pub use system::{System, Terms};
pub use trajectory::Fate;
