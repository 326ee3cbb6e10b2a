//! The fault settings, as `/faults` and the flags spell them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use stormbreak::unstable::{duration, share};
use stormbreak_scenario::bounds;

use crate::capacity::Capacity;

/// How often the backend fails, and in what way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Faults {
    /// The share of requests that fail.
    #[serde(deserialize_with = "share::deserialize")]
    pub(crate) failure_rate: f64,
    /// The factor on service times.
    #[serde(deserialize_with = "slowdown")]
    pub(crate) slowdown: f64,
    /// Stands in for the workers, queue and service time that the backend started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) capacity: Option<Capacity>,
    /// What a failure looks like.
    #[serde(skip_serializing_if = "FailWith::is_default")]
    pub(crate) fail_with: FailWith,
    /// Sent with each error status, in whole seconds, rounded up.
    #[serde(with = "duration::optional", skip_serializing_if = "Option::is_none")]
    pub(crate) retry_after: Option<Duration>,
    /// What each lane's next requests get, whatever the failure rate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) script: Vec<Step>,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            failure_rate: 0.0,
            slowdown: 1.0,
            capacity: None,
            fail_with: FailWith::default(),
            retry_after: None,
            script: Vec::new(),
        }
    }
}

pub(crate) fn check_slowdown(factor: f64) -> Result<f64, String> {
    let most = bounds::SLOWDOWN;
    (factor > 0.0 && factor <= most)
        .then_some(factor)
        .ok_or_else(|| format!("takes a factor above 0 and at most {most}, where 1 is usual speed"))
}

fn slowdown<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    check_slowdown(f64::deserialize(input).unwrap_or(f64::NAN)).map_err(de::Error::custom)
}

/// A way to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailWith {
    /// Answer with this error status.
    Status(StatusCode),
    /// Reset the connection without answering.
    Reset,
    /// Never answer.
    Hang,
    /// Answer 200, and close the connection halfway through the body.
    HalfBody,
}

const WAYS: &str = "a status from 400 to 599, `reset`, `hang` or `half-body`";

impl FailWith {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for FailWith {
    fn default() -> Self {
        Self::Status(StatusCode::SERVICE_UNAVAILABLE)
    }
}

impl fmt::Display for FailWith {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Status(status) => status.as_str(),
            Self::Reset => "reset",
            Self::Hang => "hang",
            Self::HalfBody => "half-body",
        })
    }
}

impl FromStr for FailWith {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let status = text.parse::<StatusCode>().ok();
        let status = status.filter(|status| status.is_client_error() || status.is_server_error());
        [Self::Reset, Self::Hang, Self::HalfBody]
            .into_iter()
            .find(|way| way.to_string() == text)
            .or(status.map(Self::Status))
            .ok_or_else(|| format!("takes {WAYS}"))
    }
}

/// What a script gives one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Success.
    Ok,
    /// A failure of the usual kind.
    Fail,
    /// A failure of this kind.
    FailWith(FailWith),
}

impl FromStr for Step {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "ok" | "200" => Ok(Self::Ok),
            "fail" => Ok(Self::Fail),
            way => (way.parse().map(Self::FailWith))
                .map_err(|_| format!("each step is `ok`, `fail`, {WAYS}")),
        }
    }
}

impl Serialize for FailWith {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Status(status) => out.serialize_u16(status.as_u16()),
            word => out.collect_str(word),
        }
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Ok => out.serialize_str("ok"),
            Self::Fail => out.serialize_str("fail"),
            Self::FailWith(way) => way.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for FailWith {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        word_or_number(input)
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        word_or_number(input)
    }
}

fn word_or_number<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    input: D,
) -> Result<T, D::Error> {
    let text = match serde_json::Value::deserialize(input)? {
        serde_json::Value::String(word) => word,
        other => other.to_string(),
    };
    text.parse().map_err(de::Error::custom)
}
