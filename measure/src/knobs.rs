//! The budget settings that a controller turns.

use std::fmt;

use serde::{Deserialize, Serialize};
use stormbreak::unstable::{BudgetRule, resolved};
use stormbreak::{Budget, Policy, SettingsError};

/// One setting of a retry budget.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Knobs {
    /// Istio's budget.
    #[serde(rename = "concurrency")]
    Istio {
        /// Retries allowed for 100 attempts in flight.
        percent: f64,
        /// Retries allowed however few attempts are in flight.
        #[serde(rename = "min_concurrency")]
        minimum: u32,
    },
    /// A token bucket, counted in retries.
    #[serde(rename = "token-bucket")]
    Bucket {
        /// Retries earned each second.
        refill_per_second: f64,
        /// The most that can be saved up.
        capacity: f64,
        /// Retries earned by a success.
        success_reward: f64,
    },
}

impl Knobs {
    /// What Istio uses when a budget is switched on with no values.
    pub const ISTIO_DEFAULT: Self = Self::istio(20.0, 3);

    /// An Istio budget.
    pub const fn istio(percent: f64, minimum: u32) -> Self {
        Self::Istio { percent, minimum }
    }

    /// The knobs of `policy`'s budget, if it is of a kind that has them.
    pub fn of(policy: &Policy) -> Option<Self> {
        match resolved(policy).budget {
            BudgetRule::Concurrency {
                percent,
                min_concurrency,
            } => Some(Self::istio(percent, min_concurrency)),
            BudgetRule::TokenBucket {
                capacity,
                retry_cost,
                success_reward,
                refill_per_second,
                ..
            } if retry_cost > 0.0 => Some(Self::Bucket {
                refill_per_second: refill_per_second / retry_cost,
                capacity: capacity / retry_cost,
                success_reward: success_reward / retry_cost,
            }),
            _ => None,
        }
    }

    /// The library's budget with these settings.
    pub fn budget(self) -> Budget {
        Budget::from(match self {
            Self::Istio { percent, minimum } => BudgetRule::Concurrency {
                percent,
                min_concurrency: minimum,
            },
            Self::Bucket {
                refill_per_second,
                capacity,
                success_reward,
            } => BudgetRule::TokenBucket {
                capacity,
                retry_cost: 1.0,
                timeout_cost: 1.0,
                throttle_cost: None,
                success_reward,
                refill_per_second,
            },
        })
    }

    /// Sets this budget on a running policy, and leaves the rest of it as it is.
    pub fn apply(self, policy: &Policy) -> Result<(), SettingsError> {
        policy.update(&policy.settings().budget(self.budget()))
    }

    /// The knobs in order. An Istio budget has only two, so its third is 0.
    pub fn values(self) -> [f64; 3] {
        match self {
            Self::Istio { percent, minimum } => [percent, minimum.into(), 0.0],
            Self::Bucket {
                refill_per_second,
                capacity,
                success_reward,
            } => [refill_per_second, capacity, success_reward],
        }
    }
}

impl fmt::Display for Knobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Istio { percent, minimum } => write!(f, "({percent}, {minimum})"),
            Self::Bucket {
                refill_per_second,
                capacity,
                success_reward,
            } => {
                write!(
                    f,
                    "({refill_per_second}/s, {capacity}, {success_reward} a success)"
                )
            }
        }
    }
}
