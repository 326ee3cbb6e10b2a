//! A gate's settings.

use std::time::Duration;

use crate::SettingsError;

/// A bulkhead's limit, unless it is set.
pub(crate) const MAX_IN_FLIGHT: u32 = 20;

/// Holds calls back from a destination that is in trouble.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields),
    serde(expecting = "a gate with a `kind`, such as `{kind: adaptive}`")
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub enum GateRule {
    /// Holds nothing.
    None {},
    /// Learns when to hold calls from their results and latencies.
    Adaptive(AdaptiveRule),
    /// A circuit breaker, which fails calls at once while too many have failed.
    #[cfg_attr(feature = "serde", serde(alias = "circuit-breaker"))]
    Breaker(BreakerRule),
    /// A bulkhead, which makes calls wait while a fixed number of attempts are in flight.
    #[cfg_attr(feature = "serde", serde(alias = "bulkhead"))]
    Limit(LimitRule),
}

/// The adaptive gate's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub struct AdaptiveRule {
    /// If false, the gate only counts what it would have done.
    pub enforce: bool,
    /// The most calls that may wait at once.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::count::deserialize")
    )]
    pub max_waiting: u32,
    /// How long in all a call with no deadline may be held.
    #[cfg_attr(feature = "serde", serde(with = "crate::spelling::duration"))]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    pub max_wait: Duration,
}

/// A bulkhead's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub struct LimitRule {
    /// The most attempts in flight.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::count::deserialize")
    )]
    pub max_in_flight: u32,
    /// If false, the gate only counts what it would have done.
    pub enforce: bool,
    /// The most calls that may wait at once.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::count::deserialize")
    )]
    pub max_waiting: u32,
    /// How long in all a call with no deadline may be held.
    #[cfg_attr(feature = "serde", serde(with = "crate::spelling::duration"))]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    pub max_wait: Duration,
}

/// A circuit breaker's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub struct BreakerRule {
    /// The share of failed attempts at which it opens.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::share::deserialize")
    )]
    #[cfg_attr(feature = "unstable", schemars(extend("type" = ["number", "string"])))]
    pub failure_rate: f64,
    /// How many of the last attempts it judges by.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::count::deserialize")
    )]
    pub window: u32,
    /// How many attempts it must have seen before it can open.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::count::deserialize")
    )]
    pub min_calls: u32,
    /// How long it stays open.
    #[cfg_attr(feature = "serde", serde(with = "crate::spelling::duration"))]
    #[cfg_attr(feature = "unstable", schemars(with = "String"))]
    pub open_for: Duration,
    /// How many attempts it lets through while half open.
    #[cfg_attr(
        feature = "serde",
        serde(deserialize_with = "crate::spelling::count::deserialize")
    )]
    pub trial_calls: u32,
    /// The state to keep it in, whatever happens.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub force: Option<Forced>,
    /// If false, the gate only counts what it would have done.
    pub enforce: bool,
}

/// A state that a circuit breaker is kept in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub enum Forced {
    /// Every call fails at once.
    Open,
    /// Every call goes through.
    Closed,
}

impl Default for GateRule {
    fn default() -> Self {
        Self::None {}
    }
}

impl Default for AdaptiveRule {
    fn default() -> Self {
        Self {
            enforce: true,
            max_waiting: 10_000,
            max_wait: Duration::from_secs(10),
        }
    }
}

impl Default for LimitRule {
    fn default() -> Self {
        let line = AdaptiveRule::default();
        Self {
            max_in_flight: MAX_IN_FLIGHT,
            enforce: line.enforce,
            max_waiting: line.max_waiting,
            max_wait: line.max_wait,
        }
    }
}

/// resilience4j's, but for two. It waits for 100 calls, which a small caller takes too long to
/// make, and stays open for 60 s, which outlasts most faults; 5 s is Polly's.
impl Default for BreakerRule {
    fn default() -> Self {
        Self {
            failure_rate: 0.5,
            window: 100,
            min_calls: 20,
            open_for: Duration::from_secs(5),
            trial_calls: 10,
            force: None,
            enforce: true,
        }
    }
}

impl GateRule {
    pub(super) fn is_adaptive(&self) -> bool {
        matches!(self, Self::Adaptive(_))
    }

    pub(super) fn is_enforced(&self) -> bool {
        match self {
            Self::Breaker(rule) => rule.enforce,
            _ => self.line().enforce,
        }
    }

    /// The bounds on waiting. A gate that makes no call wait has the defaults.
    pub(super) fn line(&self) -> AdaptiveRule {
        match *self {
            Self::Adaptive(rule) => rule,
            Self::Limit(rule) => AdaptiveRule {
                enforce: rule.enforce,
                max_waiting: rule.max_waiting,
                max_wait: rule.max_wait,
            },
            Self::None {} | Self::Breaker(_) => AdaptiveRule::default(),
        }
    }

    pub(super) fn max_in_flight(&self) -> Option<u32> {
        match self {
            Self::Limit(rule) => Some(rule.max_in_flight),
            _ => None,
        }
    }

    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let count = |key, count: u32, least, most| {
            SettingsError::check_range(key, count.into(), least, most)
        };
        count("gate.max_waiting", self.line().max_waiting, 0.0, 1e7)?;
        match self {
            Self::Limit(rule) => count("gate.max_in_flight", rule.max_in_flight, 1.0, 1e7),
            Self::Breaker(rule) => {
                if !(rule.failure_rate > 0.0 && rule.failure_rate <= 1.0) {
                    let percent = rule.failure_rate * 100.0;
                    let problem = format!("must be above 0% and at most 100%, not {percent}%");
                    return Err(SettingsError::new("gate.failure_rate", problem));
                }
                count("gate.window", rule.window, 1.0, 1e4)?;
                count("gate.min_calls", rule.min_calls, 1.0, 1e4)?;
                count("gate.trial_calls", rule.trial_calls, 1.0, 1e4)
            }
            Self::None {} | Self::Adaptive(_) => Ok(()),
        }
    }
}
