//! What a user writes to describe a policy.

#[cfg(feature = "serde")]
mod file;
pub(crate) mod resolved;

use std::time::Duration;

#[cfg(feature = "serde")]
use crate::spelling::duration;
use crate::{BackoffKind, Budget, Gate, Hedge, Mode};

/// A description of a policy, in which every key is optional.
///
/// A key that is set wins over the [`Mode`], and the mode over the defaults: `token-bucket` with
/// 3 attempts, base 100 ms, cap 10 s and no timeouts. With the `serde` feature the same keys load
/// from a file, with durations such as `250ms`.
///
/// ```
/// use std::time::Duration;
/// use stormbreak::{Mode, Settings};
///
/// let policy = Settings::new()
///     .mode(Mode::RatioBudget)
///     .max_attempts(4)
///     .deadline(Duration::from_secs(5))
///     .build()?;
/// # Ok::<(), stormbreak::SettingsError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize),
    serde(default, deny_unknown_fields)
)]
#[cfg_attr(
    feature = "unstable",
    derive(schemars::JsonSchema),
    schemars(description = "Policy settings.")
)]
#[must_use]
pub struct Settings {
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    #[cfg_attr(feature = "unstable", schemars(with = "Option<String>"))]
    pub(crate) mode: Option<Mode>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    max_attempts: Option<u32>,
    #[cfg_attr(
        feature = "serde",
        serde(skip_serializing_if = "Option::is_none", with = "duration::optional")
    )]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    base: Option<Duration>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    factor: Option<f64>,
    #[cfg_attr(
        feature = "serde",
        serde(skip_serializing_if = "Option::is_none", with = "duration::optional")
    )]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    cap: Option<Duration>,
    #[cfg_attr(
        feature = "serde",
        serde(skip_serializing_if = "Option::is_none", with = "duration::limit")
    )]
    #[cfg_attr(feature = "unstable", schemars(with = "Option<String>"))]
    attempt_timeout: Option<Option<Duration>>,
    #[cfg_attr(
        feature = "serde",
        serde(skip_serializing_if = "Option::is_none", with = "duration::limit")
    )]
    #[cfg_attr(feature = "unstable", schemars(with = "Option<String>"))]
    deadline: Option<Option<Duration>>,
    #[cfg_attr(
        feature = "serde",
        serde(skip_serializing_if = "Option::is_none", with = "duration::optional")
    )]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    max_retry_after: Option<Duration>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    backoff: Option<BackoffSettings>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    budget: Option<Budget>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    gate: Option<Gate>,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    hedge: Option<Hedge>,
}

/// The formula for the wait before a retry.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
struct BackoffSettings {
    kind: BackoffKind,
}

impl Settings {
    /// Settings with no key set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The preset that supplies the backoff, the budget, the gate and any hedging.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// The most attempts for one call, the first included.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.max_attempts = Some(attempts);
        self
    }

    /// The longest wait before the first retry.
    pub fn base(mut self, base: Duration) -> Self {
        self.base = Some(base);
        self
    }

    /// How much the wait grows with each retry: 2 unless set, and at least 1.
    pub fn factor(mut self, factor: f64) -> Self {
        self.factor = Some(factor);
        self
    }

    /// The longest wait that the backoff chooses.
    pub fn cap(mut self, cap: Duration) -> Self {
        self.cap = Some(cap);
        self
    }

    /// How long one attempt may take before it is cut off. `None` lifts the limit.
    pub fn attempt_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.attempt_timeout = Some(timeout.into());
        self
    }

    /// How long the whole call may take, waits included. `None` lifts the limit.
    pub fn deadline(mut self, deadline: impl Into<Option<Duration>>) -> Self {
        self.deadline = Some(deadline.into());
        self
    }

    /// The longest `Retry-After` to wait for, 60 s unless set. A longer one ends the call.
    pub fn max_retry_after(mut self, ceiling: Duration) -> Self {
        self.max_retry_after = Some(ceiling);
        self
    }

    /// Replaces the mode's backoff.
    pub fn backoff(mut self, kind: BackoffKind) -> Self {
        self.backoff = Some(BackoffSettings { kind });
        self
    }

    /// Replaces the mode's budget.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Replaces the mode's gate.
    pub fn gate(mut self, gate: Gate) -> Self {
        self.gate = Some(gate);
        self
    }

    /// Replaces the mode's hedging.
    pub fn hedge(mut self, hedge: Hedge) -> Self {
        self.hedge = Some(hedge);
        self
    }

    /// These settings, with each key that `later` sets replaced.
    ///
    /// A `mode` in `later` brings its own backoff, budget, gate and hedging, so it replaces those.
    pub fn overlay(&self, later: &Self) -> Self {
        let parts = if later.mode.is_some() { later } else { self };
        Self {
            mode: later.mode.or(self.mode),
            max_attempts: later.max_attempts.or(self.max_attempts),
            base: later.base.or(self.base),
            factor: later.factor.or(self.factor),
            cap: later.cap.or(self.cap),
            attempt_timeout: later.attempt_timeout.or(self.attempt_timeout),
            deadline: later.deadline.or(self.deadline),
            max_retry_after: later.max_retry_after.or(self.max_retry_after),
            backoff: later.backoff.or(parts.backoff),
            budget: later.budget.clone().or_else(|| parts.budget.clone()),
            gate: later.gate.clone().or_else(|| parts.gate.clone()),
            hedge: later.hedge.clone().or_else(|| parts.hedge.clone()),
        }
    }
}
