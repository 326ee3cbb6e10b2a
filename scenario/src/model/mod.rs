//! What a scenario describes: a backend, its faults, the clients and their limits.

mod backend;
mod client;
mod entry;
mod idle;
mod limits;
mod service_time;
mod spelling;
mod validate;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::backend::{Abandoned, BackendOverrides, BackendSpec, Fault, Order};
pub use self::client::{Bursts, Client, Spike};
pub use self::entry::ModeEntry;
pub use self::limits::Limits;
pub use self::service_time::ServiceTime;
use crate::version::SCENARIO;

/// A backend, its faults, the clients that call it and the modes to compare.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "keys such as `duration` and `clients`"
)]
#[schemars(title = "Stormbreak scenario")]
pub struct Scenario {
    /// The version of the format.
    #[serde(default = "spelling::one")]
    #[schemars(range(min = 1, max = SCENARIO.newest))]
    pub version: u32,
    /// The name shown in reports. The file's stem if absent.
    #[serde(default, deserialize_with = "spelling::text")]
    pub name: String,
    /// A sentence shown in reports.
    #[serde(default, deserialize_with = "spelling::text")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub about: String,
    /// How long calls keep starting. The run goes on until every call has ended.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub duration: Duration,
    /// The service that is called.
    #[serde(default, deserialize_with = "spelling::or_default")]
    pub backend: BackendSpec,
    /// Windows in which the backend fails or slows down.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// The callers.
    #[schemars(length(min = 1))]
    pub clients: Vec<Client>,
    /// Whether all unpinned clients go through one policy state, as behind one sidecar.
    #[serde(default)]
    pub shared_policy: bool,
    /// The limits that every mode plays by.
    #[serde(default, deserialize_with = "spelling::or_default")]
    pub policy: Limits,
    /// What to compare.
    #[serde(default = "ModeEntry::defaults")]
    #[schemars(length(min = 1))]
    pub modes: Vec<ModeEntry>,
}

impl Scenario {
    /// A scenario in which every optional key has its default.
    pub fn new(name: impl Into<String>, duration: Duration, clients: Vec<Client>) -> Self {
        Self {
            version: SCENARIO.newest,
            name: name.into(),
            about: String::new(),
            duration,
            backend: BackendSpec::default(),
            faults: Vec::new(),
            clients,
            shared_policy: false,
            policy: Limits::default(),
            modes: ModeEntry::defaults(),
        }
    }
}
