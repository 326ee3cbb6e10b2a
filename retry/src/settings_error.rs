//! Why settings were refused.

use std::fmt;

/// A setting that is out of range. The message names the key and says what it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError {
    key: &'static str,
    problem: String,
}

impl SettingsError {
    pub(crate) fn new(key: &'static str, problem: impl Into<String>) -> Self {
        Self {
            key,
            problem: problem.into(),
        }
    }

    /// Refuses a `value` outside `low..=high`, and NaN.
    pub(crate) fn check_range(
        key: &'static str,
        value: f64,
        low: f64,
        high: f64,
    ) -> Result<(), Self> {
        if (low..=high).contains(&value) {
            return Ok(());
        }
        Err(Self::new(
            key,
            format!("must be from {low} to {high}, not {value}"),
        ))
    }

    /// The key at fault, such as `max_attempts` or `budget.percent`.
    pub fn key(&self) -> &str {
        self.key
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.key, self.problem)
    }
}

impl std::error::Error for SettingsError {}
