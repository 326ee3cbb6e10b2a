//! What goes wrong with a service, and when.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::spelling;

/// A window in which a service fails, slows down or loses workers.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a fault such as {from: 10s, to: 20s, slowdown: 4}")]
#[schemars(extend("anyOf" = [
    {"required": ["failure_rate"]},
    {"required": ["slowdown"]},
    {"required": ["workers"]},
    {"required": ["delay"]},
]))]
pub struct Fault {
    /// The service that it strikes. Needed if there are several.
    #[serde(default, deserialize_with = "spelling::optional_text")]
    pub service: Option<String>,
    /// The first instant of the window.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub from: Duration,
    /// The first instant after the window.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub to: Duration,
    /// Replaces the service's failure rate for work that ends in the window.
    #[serde(default, deserialize_with = "spelling::optional_share")]
    #[schemars(with = "Option<spelling::ShareText>")]
    pub failure_rate: Option<f64>,
    /// Multiplies the time of work that starts in the window.
    pub slowdown: Option<f64>,
    /// The workers that are left. Work that has started runs on.
    pub workers: Option<u32>,
    /// Time added to each answer given in the window. It takes no worker.
    #[serde(default, with = "spelling::duration::optional")]
    #[schemars(with = "Option<spelling::DurationText>")]
    pub delay: Option<Duration>,
}

impl Fault {
    /// A window in which `failure_rate` of the requests fail.
    pub fn failing(from: Duration, to: Duration, failure_rate: f64) -> Self {
        Self {
            from,
            to,
            failure_rate: Some(failure_rate),
            ..Self::default()
        }
    }

    /// A window in which service takes `slowdown` times as long.
    pub fn slow(from: Duration, to: Duration, slowdown: f64) -> Self {
        Self {
            from,
            to,
            slowdown: Some(slowdown),
            ..Self::default()
        }
    }
}
