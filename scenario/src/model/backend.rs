//! A service's capacity and its queue rules.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{ServiceTime, spelling};

/// The service that is called.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "keys such as `workers` and `service_time`")]
pub struct BackendSpec {
    /// Requests served at once. Unlimited if absent.
    #[schemars(range(min = 1))]
    pub workers: Option<u32>,
    /// Requests that may wait, not counting those in service. Unlimited if absent.
    pub queue: Option<u32>,
    /// How long one request occupies a worker.
    pub service_time: ServiceTime,
    /// The share of requests that fail, each after its full service time.
    #[serde(deserialize_with = "stormbreak::unstable::share::deserialize")]
    #[schemars(with = "spelling::ShareText")]
    pub failure_rate: f64,
    /// What becomes of a request whose caller has given up.
    pub abandoned: Abandoned,
    /// Which waiting request is served next.
    pub order: Order,
    /// Requests past this limit get 429 at once.
    pub rate_limit: Option<RateLimit>,
    /// What stands in front of the queue.
    #[serde(skip_serializing_if = "spelling::is_default")]
    pub shield: ShieldSpec,
}

impl BackendSpec {
    /// Requests a second that the workers can serve. `None` if there is no limit.
    pub fn capacity(&self) -> Option<f64> {
        let capacity = f64::from(self.workers?) / self.service_time.mean_secs();
        capacity.is_finite().then_some(capacity)
    }
}

/// Declares a struct with its own fields, and each key of [`BackendSpec`] as one that may be left
/// out. A flattened struct would do, but serde then loses unknown keys and the place of bad values.
macro_rules! with_backend_keys {
    ($(#[$meta:meta])* pub struct $name:ident { $($own:tt)* }) => {
        #[skip_serializing_none]
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            $($own)*
            /// Requests served at once. Null means no limit.
            #[serde(default, deserialize_with = "serde_with::rust::double_option::deserialize")]
            pub workers: Option<Option<u32>>,
            /// Requests that may wait. Null means no limit.
            #[serde(default, deserialize_with = "serde_with::rust::double_option::deserialize")]
            pub queue: Option<Option<u32>>,
            /// How long one request occupies a worker.
            pub service_time: Option<super::ServiceTime>,
            /// The share of requests that fail outside fault windows.
            #[serde(default, deserialize_with = "spelling::optional_share")]
            #[schemars(with = "Option<spelling::ShareText>")]
            pub failure_rate: Option<f64>,
            /// What becomes of a request whose caller has given up.
            pub abandoned: Option<super::Abandoned>,
            /// Which waiting request is served next.
            pub order: Option<super::Order>,
            /// Requests past this limit get 429 at once. Null means no limit.
            #[serde(default, deserialize_with = "serde_with::rust::double_option::deserialize")]
            pub rate_limit: Option<Option<super::RateLimit>>,
            /// What stands in front of the queue.
            pub shield: Option<super::ShieldSpec>,
        }

        impl $name {
            /// `backend`, with each key that is set here replaced.
            pub fn laid_over(&self, backend: &BackendSpec) -> BackendSpec {
                let service_time = self.service_time.as_ref().unwrap_or(&backend.service_time);
                BackendSpec {
                    workers: self.workers.unwrap_or(backend.workers),
                    queue: self.queue.unwrap_or(backend.queue),
                    service_time: service_time.clone(),
                    failure_rate: self.failure_rate.unwrap_or(backend.failure_rate),
                    abandoned: self.abandoned.unwrap_or(backend.abandoned),
                    order: self.order.unwrap_or(backend.order),
                    rate_limit: self.rate_limit.unwrap_or(backend.rate_limit),
                    shield: self.shield.unwrap_or(backend.shield),
                }
            }
        }
    };
}
pub(super) use with_backend_keys;

with_backend_keys! {
    /// The backend keys that one mode changes, to try a remedy on the server.
    #[serde(expecting = "keys such as `queue` and `order`")]
    pub struct BackendOverrides {}
}

/// A token bucket that holds one second's requests, and starts full.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a limit such as {per_second: 50, retry_after: 1s}")]
pub struct RateLimit {
    /// Requests let in each second.
    pub per_second: f64,
    /// Sent as `Retry-After` with each 429.
    #[serde(default, with = "spelling::duration::optional")]
    #[schemars(with = "Option<spelling::DurationText>")]
    pub retry_after: Option<Duration>,
}

/// Whether the library's server layer guards a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
#[serde(expecting = "a shield such as {kind: adaptive}")]
pub enum ShieldSpec {
    /// Every request goes straight to the queue.
    // The braces make serde refuse unknown keys.
    None {},
    /// The library's `Shield`.
    Adaptive {},
}

impl ShieldSpec {
    /// Whether there is one.
    pub fn is_on(self) -> bool {
        self != Self::None {}
    }
}

impl Default for ShieldSpec {
    fn default() -> Self {
        Self::None {}
    }
}

/// What becomes of a request whose caller has given up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Abandoned {
    /// The work is done all the same.
    #[default]
    Serve,
    /// It leaves the queue, or its service is cut off.
    Drop,
}

/// Which waiting request is served next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// The oldest.
    #[default]
    Fifo,
    /// The newest.
    Lifo,
    /// The oldest first attempt, and a retry only when no first attempt waits.
    FreshFirst,
}
