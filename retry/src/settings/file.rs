//! Loads [`Settings`], with advice for a file that uses another library's keys.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::{BackoffSettings, Settings};
use crate::spelling::foreign::Advising;
use crate::spelling::{count, duration};
use crate::{Budget, Gate, Hedge, Mode};

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Keys::deserialize(Advising(input))
    }
}

/// The fields of [`Settings`], in its order. The compiler checks that none is missing.
#[derive(Deserialize)]
#[serde(remote = "Settings", rename = "Settings")]
#[serde(default = "Settings::new", deny_unknown_fields)]
struct Keys {
    mode: Option<Mode>,
    #[serde(deserialize_with = "count::optional")]
    max_attempts: Option<u32>,
    #[serde(with = "duration::optional")]
    base: Option<Duration>,
    factor: Option<f64>,
    #[serde(with = "duration::optional")]
    cap: Option<Duration>,
    #[serde(with = "duration::limit")]
    attempt_timeout: Option<Option<Duration>>,
    #[serde(with = "duration::limit")]
    deadline: Option<Option<Duration>>,
    #[serde(with = "duration::optional")]
    max_retry_after: Option<Duration>,
    backoff: Option<BackoffSettings>,
    budget: Option<Budget>,
    gate: Option<Gate>,
    hedge: Option<Hedge>,
}
