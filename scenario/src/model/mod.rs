//! What a scenario describes: services, their faults, the clients and their limits.

mod backend;
mod client;
mod entry;
mod fault;
mod limits;
mod retry_on;
mod service;
mod service_time;
mod spelling;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::backend::{Abandoned, BackendOverrides, BackendSpec, Order, RateLimit, ShieldSpec};
pub use self::client::{Bursts, Client, CurvePoint, Loop, Spike};
pub(crate) use self::entry::PolicyFiles;
pub use self::entry::{HopEntry, ModeEntry};
pub use self::fault::Fault;
pub use self::limits::{HopLimits, Limits};
pub use self::retry_on::{Failure, RetryOn};
pub use self::service::{CallSpec, ServiceSpec, Waiting};
pub use self::service_time::{MixturePart, ServiceTime};
use crate::version::SCENARIO;

/// The name of the service that `backend` describes.
pub const BACKEND: &str = "backend";

/// Services, their faults, the clients that call them and the modes to compare.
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
    /// The one service that is called, unless there are `services`.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "spelling::is_default")]
    pub backend: BackendSpec,
    /// Services that may call each other, in place of `backend`.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<ServiceSpec>,
    /// Windows in which a service fails, slows down or loses workers.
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
            services: Vec::new(),
            faults: Vec::new(),
            clients,
            shared_policy: false,
            policy: Limits::default(),
            modes: ModeEntry::defaults(),
        }
    }

    /// Whether it has more than one service.
    pub fn is_graph(&self) -> bool {
        self.services.len() > 1
    }

    /// Its services as `mode` changes them. A `backend` is one service of that name.
    pub(crate) fn services_under(&self, mode: &ModeEntry) -> Vec<ServiceSpec> {
        let mut services = self.services.clone();
        if services.is_empty() {
            services.push(ServiceSpec::new(BACKEND, &self.backend));
        }
        for service in services.iter_mut().filter(|_| mode.is_cooperative()) {
            service.shield = Some(crate::ShieldSpec::Adaptive {});
        }
        let only = &mut services[0];
        let backend = (mode.backend).laid_over(&only.laid_over(&BackendSpec::default()));
        only.set_backend(&backend);
        for later in &mode.services {
            if let Some(service) = services.iter_mut().find(|it| it.name == later.name) {
                *service = service.overlay(later);
            }
        }
        services
    }
}
