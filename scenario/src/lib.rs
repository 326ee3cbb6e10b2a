//! Stormbreak's scenario files, modes, backend rules, events and measures.
//!
//! Internal: this API may change in any release.

mod agenda;
mod arrivals;
mod backend;
pub mod bounds;
mod builtin;
pub mod encoding;
pub mod event;
mod lane;
mod load;
pub mod measure;
mod model;
mod modes;
pub mod random;
pub mod require;
pub mod results;
pub mod suggest;
pub mod summary;
mod telemetry;
mod time;

pub use agenda::Agenda;
pub use arrivals::{Arrival, Arrivals};
pub use backend::{Backend, FaultPlan, Health, Served, Ticket};
pub use builtin::{builtin, builtin_names, builtin_text};
pub use lane::{Lane, OWN_POLICY_LANE, PolicyMap, PolicyState};
pub use load::{InputError, load, load_policy, parse};
pub use model::{
    Abandoned, BackendOverrides, BackendSpec, Bursts, Client, Fault, Limits, ModeEntry, Order,
    SCENARIO_VERSION, Scenario, ServiceTime, Spike,
};
pub use modes::{Driver, NamedMode, Peer};
pub use time::{Nanos, nanos};
