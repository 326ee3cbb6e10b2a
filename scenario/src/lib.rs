//! What is to happen in a Stormbreak run: scenario files, their topology, load, queue rules and modes.
//!
//! Internal: this API may change in any release.

mod agenda;
mod arrivals;
mod backend;
pub mod bounds;
mod builtin;
mod check;
mod downstream;
pub mod encoding;
mod error;
mod key_path;
mod lane;
mod load;
mod model;
mod modes;
mod policies;
pub mod random;
mod read;
pub mod suggest;
mod time;
mod topology;
pub mod version;

pub use agenda::Agenda;
pub use arrivals::{Arrival, Arrivals};
pub use backend::{Backend, FaultPlan, Health, Refusal, Served, Ticket};
pub use builtin::{builtin_names, builtin_text};
pub use downstream::{CallKey, Downstream};
pub use error::InputError;
pub use lane::{HopPolicy, Lane, OWN_POLICY_LANE};
pub use load::Load;
pub use model::{
    Abandoned, BACKEND, BackendOverrides, BackendSpec, Bursts, CallSpec, Client, CurvePoint,
    Failure, Fault, HopEntry, HopLimits, Limits, Loop, MixturePart, ModeEntry, Order, RateLimit,
    RetryOn, Scenario, ServiceSpec, ServiceTime, ShieldSpec, Spike, Waiting,
};
pub use modes::{Driver, NamedMode, Peer, mode_key};
pub use policies::Policies;
pub use read::{Deployed, PolicyReader, PolicyText, builtin, load, load_policy, load_with, parse};
pub use time::{MILLISECOND, NEVER, Nanos, SECOND, nanos};
pub use topology::{Hop, Service, Topology, hop_name};
