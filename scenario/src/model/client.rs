//! The callers and the load that they offer.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{HopLimits, spelling};

/// One kind of caller. It has one of `rate`, `curve`, `bursts` and `loop`.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a client such as {name: web, rate: 200}")]
#[schemars(extend("oneOf" = [
    {"required": ["rate"]},
    {"required": ["curve"]},
    {"required": ["bursts"]},
    {"required": ["loop"]},
]))]
pub struct Client {
    /// The name shown in reports. `client-1`, `client-2` and so on if absent.
    #[serde(default, deserialize_with = "spelling::text")]
    pub name: String,
    /// The service that it calls. Needed if there are several.
    #[serde(default, deserialize_with = "spelling::optional_text")]
    pub to: Option<String>,
    /// Calls a second, at random (Poisson) instants, whether or not earlier calls have ended.
    pub rate: Option<f64>,
    /// A rate that changes: each holds until the next, and there are no calls before the first.
    pub curve: Option<Vec<CurvePoint>>,
    /// Windows in which the rate is multiplied.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spikes: Vec<Spike>,
    /// Groups of calls that start together.
    pub bursts: Option<Bursts>,
    /// Workers that each call again when their call has ended.
    #[serde(rename = "loop")]
    pub looping: Option<Loop>,
    /// Separate processes, each with its own policy state. Each call picks one at random.
    #[serde(default = "spelling::one")]
    #[schemars(range(min = 1))]
    pub instances: u32,
    /// Limits that replace the scenario's for this client.
    #[serde(default, deserialize_with = "spelling::or_default")]
    #[serde(skip_serializing_if = "spelling::is_default")]
    pub policy: HopLimits,
    /// The mode that this client uses, whichever is being compared.
    pub mode: Option<String>,
}

impl Client {
    /// One process that starts `rate` calls a second.
    pub fn steady(name: impl Into<String>, rate: f64) -> Self {
        Self {
            name: name.into(),
            to: None,
            rate: Some(rate),
            curve: None,
            spikes: Vec::new(),
            bursts: None,
            looping: None,
            instances: 1,
            policy: HopLimits::default(),
            mode: None,
        }
    }

    /// One process that starts its calls in bursts.
    pub fn bursty(name: impl Into<String>, bursts: Bursts) -> Self {
        Self {
            rate: None,
            bursts: Some(bursts),
            ..Self::steady(name, 0.0)
        }
    }
}

/// The rate from one instant on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a point such as {at: 10s, rate: 200}")]
pub struct CurvePoint {
    /// When the rate starts to hold.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub at: Duration,
    /// Calls a second.
    #[schemars(range(min = 0))]
    pub rate: f64,
}

/// Workers that all start at time 0, and each have one call under way at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a loop such as {workers: 20, pause: 100ms}")]
pub struct Loop {
    /// How many there are.
    #[schemars(range(min = 1))]
    pub workers: u32,
    /// The time from the end of a worker's call to the start of its next.
    #[serde(default, with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub pause: Duration,
}

/// A window in which a client's rate is multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a spike such as {from: 10s, to: 20s, times: 2.5}")]
pub struct Spike {
    /// The first instant of the window.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub from: Duration,
    /// The first instant after the window.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub to: Duration,
    /// The factor on the rate.
    #[schemars(range(min = 0))]
    pub times: f64,
}

/// Groups of calls that start together, the first at time 0.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "bursts such as {count: 50, size: 10, every: 100ms}")]
pub struct Bursts {
    /// How many bursts there are.
    #[serde(default = "spelling::one")]
    #[schemars(range(min = 1))]
    pub count: u32,
    /// Calls in each burst.
    #[schemars(range(min = 1))]
    pub size: u32,
    /// The time from one burst to the next. Needed if there are several.
    #[serde(default, with = "spelling::duration::optional")]
    #[schemars(with = "Option<spelling::DurationText>")]
    pub every: Option<Duration>,
}
