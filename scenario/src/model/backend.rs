//! The backend's capacity, its queue rules and its faults.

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
}

impl BackendSpec {
    /// Requests a second that the workers can serve. `None` if there is no limit.
    pub fn capacity(&self) -> Option<f64> {
        let capacity = f64::from(self.workers?) / self.service_time.mean_secs();
        capacity.is_finite().then_some(capacity)
    }

    /// This backend with a mode's overrides applied.
    pub fn with(&self, overrides: &BackendOverrides) -> Self {
        Self {
            workers: overrides.workers.unwrap_or(self.workers),
            queue: overrides.queue.unwrap_or(self.queue),
            service_time: overrides.service_time.unwrap_or(self.service_time),
            failure_rate: overrides.failure_rate.unwrap_or(self.failure_rate),
            abandoned: overrides.abandoned.unwrap_or(self.abandoned),
            order: overrides.order.unwrap_or(self.order),
        }
    }
}

/// The backend keys that one mode changes, to try a remedy on the server.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "keys such as `queue` and `order`")]
pub struct BackendOverrides {
    /// Requests served at once. Null lifts the limit.
    #[serde(deserialize_with = "serde_with::rust::double_option::deserialize")]
    pub workers: Option<Option<u32>>,
    /// Requests that may wait. Null lifts the limit.
    #[serde(deserialize_with = "serde_with::rust::double_option::deserialize")]
    pub queue: Option<Option<u32>>,
    /// How long one request occupies a worker.
    pub service_time: Option<ServiceTime>,
    /// The share of requests that fail outside fault windows.
    #[serde(deserialize_with = "spelling::optional_share")]
    #[schemars(with = "Option<spelling::ShareText>")]
    pub failure_rate: Option<f64>,
    /// What becomes of a request whose caller has given up.
    pub abandoned: Option<Abandoned>,
    /// Which waiting request is served next.
    pub order: Option<Order>,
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

/// A window in which the backend fails or slows down.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a fault such as {from: 10s, to: 20s, slowdown: 4}")]
#[schemars(extend("anyOf" = [{"required": ["failure_rate"]}, {"required": ["slowdown"]}]))]
pub struct Fault {
    /// The first instant of the window.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub from: Duration,
    /// The first instant after the window.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub to: Duration,
    /// Replaces the backend's failure rate for service that ends in the window.
    #[serde(default, deserialize_with = "spelling::optional_share")]
    #[schemars(with = "Option<spelling::ShareText>")]
    pub failure_rate: Option<f64>,
    /// Multiplies the time of service that starts in the window.
    pub slowdown: Option<f64>,
}

impl Fault {
    /// A window in which `failure_rate` of the requests fail.
    pub fn failing(from: Duration, to: Duration, failure_rate: f64) -> Self {
        Self {
            from,
            to,
            failure_rate: Some(failure_rate),
            slowdown: None,
        }
    }

    /// A window in which service takes `slowdown` times as long.
    pub fn slow(from: Duration, to: Duration, slowdown: f64) -> Self {
        Self {
            from,
            to,
            failure_rate: None,
            slowdown: Some(slowdown),
        }
    }
}
