//! A gate's settings.

use std::time::Duration;

use crate::SettingsError;

/// Makes calls wait, first attempts included, while their destination is down or congested.
///
/// A held call takes longer and a failure is reported later. In return the destination gets no
/// more load than it can serve, and calls keep their attempts for when it can serve them.
///
/// ```
/// use stormbreak::{Gate, Settings};
///
/// // Count what the gate would do, and change nothing yet.
/// let policy = Settings::new().gate(Gate::adaptive().enforce(false)).build()?;
/// assert_eq!(policy.snapshot().gate.held, 0);
/// # Ok::<(), stormbreak::SettingsError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
#[must_use]
pub struct Gate {
    pub(crate) rule: GateRule,
}

impl Gate {
    /// Holds nothing.
    pub fn none() -> Self {
        Self {
            rule: GateRule::None {},
        }
    }

    /// A gate that learns from its calls' results and latencies, and needs no tuning.
    pub fn adaptive() -> Self {
        Self {
            rule: GateRule::Adaptive(Adaptive::default()),
        }
    }

    /// With `false`, the gate counts what it would have held or refused and lets it all through.
    pub fn enforce(self, enforce: bool) -> Self {
        self.with(|gate| gate.enforce = enforce)
    }

    /// The most calls that may wait at once, 10,000 unless set.
    pub fn max_waiting(self, calls: u32) -> Self {
        self.with(|gate| gate.max_waiting = calls)
    }

    /// How long in all a call with no deadline may be held, 10 s unless set.
    pub fn max_wait(self, wait: Duration) -> Self {
        self.with(|gate| gate.max_wait = wait)
    }

    fn with(mut self, change: impl FnOnce(&mut Adaptive)) -> Self {
        if let GateRule::Adaptive(gate) = &mut self.rule {
            change(gate);
        }
        self
    }
}

/// Makes calls wait while their destination is down or congested.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub enum GateRule {
    /// Holds nothing.
    None {},
    /// Learns when to hold calls from their results and latencies.
    Adaptive(Adaptive),
}

/// The adaptive gate's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub struct Adaptive {
    /// If false, the gate only counts what it would have done.
    pub enforce: bool,
    /// The most calls that may wait at once.
    pub max_waiting: u32,
    /// How long in all a call with no deadline may be held.
    #[cfg_attr(feature = "serde", serde(with = "crate::spelling::duration"))]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    pub max_wait: Duration,
}

impl Default for Adaptive {
    fn default() -> Self {
        Self {
            enforce: true,
            max_waiting: 10_000,
            max_wait: Duration::from_secs(10),
        }
    }
}

impl GateRule {
    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let Self::Adaptive(gate) = self else {
            return Ok(());
        };
        SettingsError::check_range("gate.max_waiting", gate.max_waiting.into(), 0.0, 1e7)
    }
}
