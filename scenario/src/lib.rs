//! What is to happen in a Stormbreak run: scenario files, their topology, load, queue rules and modes.
//!
//! Internal: this API may change in any release.

mod agenda;
mod arrivals;
mod backend;
pub mod bounds;
mod builtin;
pub mod encoding;
mod lane;
mod load;
mod model;
mod modes;
pub mod random;
pub mod suggest;
mod time;
pub mod version;

pub use agenda::Agenda;
pub use arrivals::{Arrival, Arrivals};
pub use backend::{Backend, FaultPlan, Health, Served, Ticket};
pub use builtin::{builtin, builtin_names, builtin_text};
pub use lane::{Lane, OWN_POLICY_LANE, PolicyMap, PolicyState};
pub use load::{InputError, load, load_policy, parse};
pub use model::{
    Abandoned, BackendOverrides, BackendSpec, Bursts, Client, Fault, Limits, ModeEntry, Order,
    Scenario, ServiceTime, Spike,
};
pub use modes::{Driver, NamedMode, Peer, canonical};
pub use time::{MILLISECOND, Nanos, SECOND, nanos};
