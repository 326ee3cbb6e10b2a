//! Named presets.

use std::fmt;
use std::str::FromStr;

use crate::gate::MAX_IN_FLIGHT;
use crate::{BackoffKind, Budget, Gate, Hedge, SettingsError, Share};

/// A named preset: a backoff, a budget, a gate and any hedging. The limits are set apart from it.
///
/// Names ignore case and take `_` for `-`.
///
/// ```
/// use stormbreak::Mode;
///
/// assert_eq!("Full_Jitter".parse::<Mode>()?, Mode::FullJitter);
/// # Ok::<(), stormbreak::SettingsError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Never retries. `no-retry` is another name for it.
    None,
    /// [`BackoffKind::Immediate`], with no budget.
    Immediate,
    /// [`BackoffKind::Exponential`], with no budget.
    Exponential,
    /// [`BackoffKind::FullJitter`], with no budget.
    FullJitter,
    /// [`BackoffKind::EqualJitter`], with no budget.
    EqualJitter,
    /// [`BackoffKind::DecorrelatedJitter`], with no budget.
    DecorrelatedJitter,
    /// Full jitter and [`Budget::token_bucket`].
    #[default]
    TokenBucket,
    /// Full jitter and [`Budget::grpc_throttle`].
    GrpcThrottle,
    /// Full jitter and [`Budget::ratio`] at 20%.
    RatioBudget,
    /// Full jitter and [`Budget::concurrency`] at 20% with a minimum of 3.
    IstioBudget,
    /// Full jitter and [`Gate::adaptive`].
    Adaptive,
    /// Full jitter behind [`Gate::breaker`].
    CircuitBreaker,
    /// Full jitter behind [`Gate::limit`] at 20 attempts in flight.
    Bulkhead,
    /// [`TokenBucket`](Self::TokenBucket) with a [`Hedge`] at the 95th percentile.
    Hedged,
}

impl Mode {
    /// Every mode.
    pub const ALL: &'static [Self] = &[
        Self::None,
        Self::Immediate,
        Self::Exponential,
        Self::FullJitter,
        Self::EqualJitter,
        Self::DecorrelatedJitter,
        Self::TokenBucket,
        Self::GrpcThrottle,
        Self::RatioBudget,
        Self::IstioBudget,
        Self::Adaptive,
        Self::CircuitBreaker,
        Self::Bulkhead,
        Self::Hedged,
    ];

    /// The mode's name, as settings spell it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Immediate => "immediate",
            Self::Exponential => "exponential",
            Self::FullJitter => "full-jitter",
            Self::EqualJitter => "equal-jitter",
            Self::DecorrelatedJitter => "decorrelated-jitter",
            Self::TokenBucket => "token-bucket",
            Self::GrpcThrottle => "grpc-throttle",
            Self::RatioBudget => "ratio-budget",
            Self::IstioBudget => "istio-budget",
            Self::Adaptive => "adaptive",
            Self::CircuitBreaker => "circuit-breaker",
            Self::Bulkhead => "bulkhead",
            Self::Hedged => "hedged",
        }
    }

    pub(crate) fn backoff(self) -> BackoffKind {
        match self {
            Self::None => BackoffKind::None,
            Self::Immediate => BackoffKind::Immediate,
            Self::Exponential => BackoffKind::Exponential,
            Self::EqualJitter => BackoffKind::EqualJitter,
            Self::DecorrelatedJitter => BackoffKind::DecorrelatedJitter,
            _ => BackoffKind::FullJitter,
        }
    }

    pub(crate) fn budget(self) -> Budget {
        use crate::budget::defaults::{min_concurrency, percent};
        match self {
            Self::TokenBucket | Self::Hedged => Budget::token_bucket(),
            Self::GrpcThrottle => Budget::grpc_throttle(),
            Self::RatioBudget => Budget::ratio(Share::percent(percent())),
            Self::IstioBudget => Budget::concurrency(Share::percent(percent()), min_concurrency()),
            _ => Budget::none(),
        }
    }

    pub(crate) fn gate(self) -> Gate {
        match self {
            Self::Adaptive => Gate::adaptive(),
            Self::CircuitBreaker => Gate::breaker(),
            Self::Bulkhead => Gate::limit(MAX_IN_FLIGHT),
            _ => Gate::none(),
        }
    }

    pub(crate) fn hedge(self) -> Hedge {
        match self {
            Self::Hedged => Hedge::at_percentile(95.0),
            _ => Hedge::none(),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Mode {
    type Err = SettingsError;

    fn from_str(name: &str) -> Result<Self, SettingsError> {
        let wanted = name.trim().to_ascii_lowercase().replace('_', "-");
        if wanted == "no-retry" {
            return Ok(Self::None);
        }
        let modes = Self::ALL.iter().copied();
        modes
            .clone()
            .find(|mode| mode.as_str() == wanted)
            .ok_or_else(|| {
                let names: Vec<_> = modes.map(Self::as_str).collect();
                SettingsError::new(
                    "mode",
                    format!("must be one of {}, not {name:?}", names.join(", ")),
                )
            })
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Mode {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Mode {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
