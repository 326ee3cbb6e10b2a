//! The limits that every mode of a comparison plays by.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use stormbreak::Settings;
use stormbreak::unstable::{Resolved, duration};

use super::spelling;

/// The limits that all modes share. The defaults are those of the agents.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "limits such as `max_attempts` and `deadline`")]
pub struct Limits {
    /// The most attempts of one call, the first included.
    #[schemars(range(min = 1))]
    pub max_attempts: u32,
    /// The longest wait before the first retry.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub base: Duration,
    /// How much the longest wait grows with each retry.
    pub factor: f64,
    /// The longest wait before any retry.
    #[serde(with = "spelling::duration")]
    #[schemars(with = "spelling::DurationText")]
    pub cap: Duration,
    /// How long the caller waits for one answer. `none` for no limit.
    #[serde(with = "spelling::limit")]
    #[schemars(with = "Option<String>")]
    pub attempt_timeout: Option<Duration>,
    /// How long a whole call may take. `none` for no limit.
    #[serde(with = "spelling::limit")]
    #[schemars(with = "Option<String>")]
    pub deadline: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_attempts: 5,
            base: Duration::from_secs(1),
            factor: 2.0,
            cap: Duration::from_secs(10),
            attempt_timeout: Some(Duration::from_secs(2)),
            deadline: Some(Duration::from_secs(30)),
        }
    }
}

/// The limits that one hop has in place of the scenario's.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "limits such as `max_attempts` and `deadline`")]
pub struct HopLimits {
    /// The most attempts of one call, the first included.
    #[schemars(range(min = 1))]
    pub max_attempts: Option<u32>,
    /// The longest wait before the first retry.
    #[serde(with = "spelling::duration::optional")]
    #[schemars(with = "Option<spelling::DurationText>")]
    pub base: Option<Duration>,
    /// How much the longest wait grows with each retry.
    pub factor: Option<f64>,
    /// The longest wait before any retry.
    #[serde(with = "spelling::duration::optional")]
    #[schemars(with = "Option<spelling::DurationText>")]
    pub cap: Option<Duration>,
    /// How long the caller waits for one answer. `none` for no limit.
    #[serde(with = "spelling::duration::limit")]
    #[schemars(with = "Option<String>")]
    pub attempt_timeout: Option<Option<Duration>>,
    /// How long a whole call may take. `none` for no limit.
    #[serde(with = "spelling::duration::limit")]
    #[schemars(with = "Option<String>")]
    pub deadline: Option<Option<Duration>>,
}

impl Limits {
    /// Each key, with the value that `settings` have for it, as a scenario spells them.
    pub fn written(settings: &Resolved) -> [(&'static str, String); 6] {
        let limit = |it: Option<_>| it.map_or("none".to_owned(), duration::format);
        [
            ("max_attempts", settings.max_attempts.to_string()),
            ("base", duration::format(settings.base)),
            ("factor", settings.factor.to_string()),
            ("cap", duration::format(settings.cap)),
            ("attempt_timeout", limit(settings.attempt_timeout)),
            ("deadline", limit(settings.deadline)),
        ]
    }

    /// These limits, with each that a hop sets replaced.
    pub fn with(&self, own: &HopLimits) -> Self {
        Self {
            max_attempts: own.max_attempts.unwrap_or(self.max_attempts),
            base: own.base.unwrap_or(self.base),
            factor: own.factor.unwrap_or(self.factor),
            cap: own.cap.unwrap_or(self.cap),
            attempt_timeout: own.attempt_timeout.unwrap_or(self.attempt_timeout),
            deadline: own.deadline.unwrap_or(self.deadline),
        }
    }

    /// These limits as policy settings, with no mode chosen.
    pub fn settings(&self) -> Settings {
        Settings::new()
            .max_attempts(self.max_attempts)
            .base(self.base)
            .factor(self.factor)
            .cap(self.cap)
            .attempt_timeout(self.attempt_timeout)
            .deadline(self.deadline)
    }
}
