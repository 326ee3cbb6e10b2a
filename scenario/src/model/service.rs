//! One service among several, and the calls that it makes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::backend::with_backend_keys;
use super::{BackendSpec, HopLimits, spelling};

with_backend_keys! {
    /// A service. In a mode, the keys of one service that the mode changes.
    #[serde(expecting = "a service such as {name: db, workers: 10}")]
    pub struct ServiceSpec {
        /// What clients, calls and faults know it by.
        #[serde(deserialize_with = "spelling::text")]
        pub name: String,
        /// The hops that it makes after its own work, if that did not fail.
        pub calls: Option<Vec<CallSpec>>,
        /// Whether it starts all its hops at once. Otherwise it stops at the first that fails.
        pub parallel: Option<bool>,
        /// What becomes of a request's worker while its hops run.
        pub waiting: Option<Waiting>,
        /// Processes that share its queue, each with its own policy state for its hops.
        #[schemars(range(min = 1))]
        pub instances: Option<u32>,
        /// Services with one host share a caller's budget and gate. Its name if absent.
        #[serde(default, deserialize_with = "spelling::optional_text")]
        pub host: Option<String>,
        /// The path by which a caller's gate tells it from others on its host. Its name if absent.
        #[serde(default, deserialize_with = "spelling::optional_text")]
        pub route: Option<String>,
    }
}

impl ServiceSpec {
    /// A service with this capacity, which makes no calls.
    pub fn new(name: impl Into<String>, backend: &BackendSpec) -> Self {
        let mut service = Self::default();
        service.set_backend(backend);
        service.name = name.into();
        service
    }

    /// The hops that it makes.
    pub fn calls(&self) -> &[CallSpec] {
        self.calls.as_deref().unwrap_or_default()
    }

    /// This service, with each key that `later` sets replaced.
    pub(crate) fn overlay(&self, later: &Self) -> Self {
        let backend = later.laid_over(&self.laid_over(&BackendSpec::default()));
        Self {
            calls: later.calls.as_ref().or(self.calls.as_ref()).cloned(),
            parallel: later.parallel.or(self.parallel),
            waiting: later.waiting.or(self.waiting),
            instances: later.instances.or(self.instances),
            host: later.host.as_ref().or(self.host.as_ref()).cloned(),
            route: later.route.as_ref().or(self.route.as_ref()).cloned(),
            ..Self::new(&self.name, &backend)
        }
    }

    pub(super) fn set_backend(&mut self, backend: &BackendSpec) {
        self.workers = backend.workers.map(Some);
        self.queue = backend.queue.map(Some);
        self.service_time = Some(backend.service_time.clone());
        self.failure_rate = Some(backend.failure_rate);
        self.abandoned = Some(backend.abandoned);
        self.order = Some(backend.order);
        self.rate_limit = backend.rate_limit.map(Some);
        self.shield = Some(backend.shield).filter(|shield| shield.is_on());
    }
}

/// What becomes of a request's worker while its hops run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Waiting {
    /// It is kept, as a thread is.
    #[default]
    Hold,
    /// It is freed, as in async code.
    Release,
}

/// A hop that a service makes for each request.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a call such as {to: db}")]
pub struct CallSpec {
    /// The service that is called.
    #[serde(deserialize_with = "spelling::text")]
    pub to: String,
    /// How many such calls one request makes.
    #[serde(default = "spelling::one")]
    #[schemars(range(min = 1))]
    pub times: u32,
    /// The share of the clients' calls that need it. A retry needs what its first attempt did.
    #[serde(default, deserialize_with = "spelling::optional_share")]
    #[schemars(with = "Option<spelling::ShareText>")]
    pub share: Option<f64>,
    /// Whether the request succeeds even if this hop fails.
    #[serde(default)]
    pub optional: bool,
    /// Limits that replace the scenario's for this hop.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "spelling::is_default")]
    pub policy: HopLimits,
    /// The mode that this hop uses, whichever is being compared.
    pub mode: Option<String>,
}

impl CallSpec {
    /// One call that every request needs.
    pub fn to(service: impl Into<String>) -> Self {
        Self {
            to: service.into(),
            times: 1,
            share: None,
            optional: false,
            policy: HopLimits::default(),
            mode: None,
        }
    }
}
