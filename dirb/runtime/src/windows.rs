//! The three lengths of time that a controller works with.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::telemetry::{SLOT_MILLIS, SLOTS};

/// How often a controller decides, how far back it looks, and over what it measures change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Millis", into = "Millis")]
pub struct Windows(Millis);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Millis {
    decision_ms: u64,
    observation_ms: u64,
    delta_ms: u64,
}

/// A length that telemetry cannot serve.
#[derive(Debug, thiserror::Error)]
#[error(
    "the {name} window must be a multiple of {SLOT_MILLIS}ms, from {SLOT_MILLIS}ms to {most:?}, not {given:?}"
)]
pub struct WindowsError {
    name: &'static str,
    most: Duration,
    given: Duration,
}

impl Windows {
    /// Checks the three lengths against the slots that telemetry holds.
    pub fn new(
        decision: Duration,
        observation: Duration,
        delta: Duration,
    ) -> Result<Self, WindowsError> {
        Ok(Self(Millis {
            decision_ms: whole_slots("decision", decision, SLOTS)?,
            observation_ms: whole_slots("observation", observation, SLOTS)?,
            // A change compares two windows of this length.
            delta_ms: whole_slots("delta", delta, SLOTS / 2)?,
        }))
    }

    /// The time between decisions.
    pub fn decision(self) -> Duration {
        Duration::from_millis(self.0.decision_ms)
    }

    /// The span that rates and shares are taken over.
    pub fn observation(self) -> Duration {
        Duration::from_millis(self.0.observation_ms)
    }

    /// The length of the two neighbouring spans whose difference is a trend.
    pub fn delta(self) -> Duration {
        Duration::from_millis(self.0.delta_ms)
    }
}

fn whole_slots(name: &'static str, given: Duration, most_slots: u64) -> Result<u64, WindowsError> {
    let slot = Duration::from_millis(SLOT_MILLIS);
    let most = Duration::from_millis(SLOT_MILLIS * most_slots);
    if (slot..=most).contains(&given) && given.as_nanos().is_multiple_of(slot.as_nanos()) {
        Ok(given.as_millis() as u64)
    } else {
        Err(WindowsError { name, most, given })
    }
}

impl Default for Windows {
    fn default() -> Self {
        Self(Millis {
            decision_ms: 5_000,
            observation_ms: 10_000,
            delta_ms: 5_000,
        })
    }
}

impl TryFrom<Millis> for Windows {
    type Error = WindowsError;

    fn try_from(stored: Millis) -> Result<Self, WindowsError> {
        let ms = Duration::from_millis;
        Self::new(
            ms(stored.decision_ms),
            ms(stored.observation_ms),
            ms(stored.delta_ms),
        )
    }
}

impl From<Windows> for Millis {
    fn from(windows: Windows) -> Self {
        windows.0
    }
}
