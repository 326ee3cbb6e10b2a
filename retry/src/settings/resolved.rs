//! Settings that are complete and checked.

use std::time::Duration;

use super::{BackoffSettings, Settings};
use crate::backoff::Schedule;
use crate::budget::BudgetRule;
use crate::gate::GateRule;
use crate::hedge::HedgeAfter;
use crate::{BackoffKind, Budget, Gate, Hedge, Mode, SettingsError};

/// Settings with every key filled in. Each field is the key of the same name in [`Settings`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Resolved {
    pub mode: Mode,
    pub max_attempts: u32,
    pub base: Duration,
    pub factor: f64,
    pub cap: Duration,
    pub attempt_timeout: Option<Duration>,
    pub deadline: Option<Duration>,
    pub max_retry_after: Duration,
    pub backoff: BackoffKind,
    pub budget: BudgetRule,
    pub gate: GateRule,
    pub hedge: HedgeAfter,
}

impl Resolved {
    pub(crate) fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let resolved = Self::fill(settings);
        resolved.check()?;
        Ok(resolved)
    }

    fn fill(settings: &Settings) -> Self {
        let mode = settings.mode.unwrap_or_default();
        Self {
            mode,
            max_attempts: settings.max_attempts.unwrap_or(3),
            base: settings.base.unwrap_or(Duration::from_millis(100)),
            factor: settings.factor.unwrap_or(2.0),
            cap: settings.cap.unwrap_or(Duration::from_secs(10)),
            attempt_timeout: settings.attempt_timeout.flatten(),
            deadline: settings.deadline.flatten(),
            max_retry_after: settings.max_retry_after.unwrap_or(Duration::from_secs(60)),
            backoff: settings
                .backoff
                .map_or(mode.backoff(), |backoff| backoff.kind),
            budget: settings.budget.as_ref().unwrap_or(&mode.budget()).rule,
            gate: settings.gate.as_ref().unwrap_or(&mode.gate()).rule,
            hedge: settings.hedge.as_ref().unwrap_or(&mode.hedge()).after,
        }
    }

    fn check(&self) -> Result<(), SettingsError> {
        if self.max_attempts == 0 {
            let problem = "must be at least 1, since it includes the first attempt";
            return Err(SettingsError::new("max_attempts", problem));
        }
        SettingsError::check_range("factor", self.factor, 1.0, 1000.0)?;
        for (key, limit) in [
            ("attempt_timeout", self.attempt_timeout),
            ("deadline", self.deadline),
        ] {
            if limit == Some(Duration::ZERO) {
                return Err(SettingsError::new(
                    key,
                    "must be above 0s, or `none` for no limit",
                ));
            }
        }
        self.budget.check()?;
        self.hedge.check()?;
        self.gate.check()
    }

    /// The most attempts that a call can make, which is 1 if the backoff never retries.
    #[inline]
    pub fn attempt_limit(&self) -> u32 {
        match self.backoff {
            BackoffKind::None => 1,
            _ => self.max_attempts,
        }
    }

    /// The longest that a call can take, if it has a limit. A server's `Retry-After` is left aside.
    #[cfg(feature = "unstable")]
    pub fn longest_call(&self) -> Option<Duration> {
        let attempts = self.attempt_limit();
        let waits = self.schedule().longest_waits(attempts.saturating_sub(1));
        let timed_out = (self.attempt_timeout)
            .map(|timeout| timeout.saturating_mul(attempts).saturating_add(waits));
        timed_out.into_iter().chain(self.deadline).min()
    }

    /// The same values as settings, with every key set but a `hedge` that would say nothing.
    pub fn settings(&self) -> Settings {
        let hedge = Hedge { after: self.hedge };
        let is_silent = hedge == Hedge::none() && hedge == self.mode.hedge();
        Settings {
            mode: Some(self.mode),
            max_attempts: Some(self.max_attempts),
            base: Some(self.base),
            factor: Some(self.factor),
            cap: Some(self.cap),
            attempt_timeout: Some(self.attempt_timeout),
            deadline: Some(self.deadline),
            max_retry_after: Some(self.max_retry_after),
            backoff: Some(BackoffSettings { kind: self.backoff }),
            budget: Some(Budget { rule: self.budget }),
            gate: Some(Gate { rule: self.gate }),
            hedge: (!is_silent).then_some(hedge),
        }
    }

    #[inline]
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule {
            kind: self.backoff,
            base: self.base,
            factor: self.factor,
            cap: self.cap,
        }
    }
}

impl Default for Resolved {
    fn default() -> Self {
        Self::fill(&Settings::new())
    }
}
