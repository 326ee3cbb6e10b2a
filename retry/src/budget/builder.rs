//! Choosing a budget in code.

use std::time::Duration;

use super::rule::{BudgetRule, defaults};
use crate::Share;

/// A limit on retries that all the calls through a policy share.
///
/// Backoff decides when a retry is sent, and a budget whether it is sent at all. Each process has
/// its own, so a reserve or a minimum is multiplied by the number of replicas.
///
/// A method that sets a key of another kind of budget does nothing.
///
/// ```
/// use stormbreak::{Budget, Settings};
///
/// // What the AWS SDKs charge today.
/// let budget = Budget::token_bucket().retry_cost(14.0).timeout_cost(14.0).throttle_cost(5.0);
/// let policy = Settings::new().budget(budget).build()?;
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
pub struct Budget {
    pub(crate) rule: BudgetRule,
}

impl Budget {
    /// Allows every retry.
    pub fn none() -> Self {
        Self {
            rule: BudgetRule::None {},
        }
    }

    /// The quota of the AWS SDKs' standard mode, at the costs that they first gave it.
    ///
    /// There are 500 tokens. A retry costs 5, or 10 after a timeout. A success at the first
    /// attempt earns 1, and a later one refunds its last retry.
    pub fn token_bucket() -> Self {
        Self::token_bucket_with_capacity(defaults::capacity())
    }

    /// Like [`token_bucket`](Self::token_bucket), with another number of tokens.
    pub fn token_bucket_with_capacity(capacity: f64) -> Self {
        let rule = BudgetRule::TokenBucket {
            capacity,
            retry_cost: defaults::retry_cost(),
            timeout_cost: defaults::timeout_cost(),
            throttle_cost: None,
            success_reward: defaults::success_reward(),
            refill_per_second: 0.0,
        };
        Self { rule }
    }

    /// gRPC's retry throttling.
    ///
    /// There are 10 tokens. A retryable failure costs 1 and a success earns 0.1. Nothing is
    /// retried while half of the tokens or fewer are left.
    pub fn grpc_throttle() -> Self {
        Self::grpc_throttle_with(defaults::max_tokens(), defaults::token_ratio())
    }

    /// Like [`grpc_throttle`](Self::grpc_throttle), with a service config's `maxTokens` and
    /// `tokenRatio`.
    pub fn grpc_throttle_with(max_tokens: f64, token_ratio: f64) -> Self {
        Self {
            rule: BudgetRule::GrpcThrottle {
                max_tokens,
                token_ratio,
            },
        }
    }

    /// Finagle's budget: each call earns `share` of a retry, which expires after 10 s, and a
    /// reserve of 10 retries a second comes on top.
    pub fn ratio(share: Share) -> Self {
        Self::ratio_with_reserve(share, defaults::reserve_per_second())
    }

    /// Like [`ratio`](Self::ratio), with another reserve.
    pub fn ratio_with_reserve(share: Share, reserve_per_second: f64) -> Self {
        let (percent, ttl) = (share.as_percent(), defaults::ttl());
        Self {
            rule: BudgetRule::Ratio {
                percent,
                reserve_per_second,
                ttl,
            },
        }
    }

    /// Envoy's and Istio's budget: the retries that are waiting or in flight may number `share` of
    /// the attempts in flight, or `min_concurrency` if that is more.
    pub fn concurrency(share: Share, min_concurrency: u32) -> Self {
        Self {
            rule: BudgetRule::Concurrency {
                percent: share.as_percent(),
                min_concurrency,
            },
        }
    }

    /// What a retry or a hedge costs a token bucket.
    pub fn retry_cost(mut self, tokens: f64) -> Self {
        if let BudgetRule::TokenBucket { retry_cost, .. } = &mut self.rule {
            *retry_cost = tokens;
        }
        self
    }

    /// What a retry after a timeout costs a token bucket.
    pub fn timeout_cost(mut self, tokens: f64) -> Self {
        if let BudgetRule::TokenBucket { timeout_cost, .. } = &mut self.rule {
            *timeout_cost = tokens;
        }
        self
    }

    /// What a retry after throttling costs a token bucket. Unless set, it is the retry cost.
    pub fn throttle_cost(mut self, tokens: f64) -> Self {
        if let BudgetRule::TokenBucket { throttle_cost, .. } = &mut self.rule {
            *throttle_cost = Some(tokens);
        }
        self
    }

    /// What a success at the first attempt earns a token bucket.
    pub fn success_reward(mut self, tokens: f64) -> Self {
        if let BudgetRule::TokenBucket { success_reward, .. } = &mut self.rule {
            *success_reward = tokens;
        }
        self
    }

    /// What a token bucket gains with time alone, which is nothing unless set.
    pub fn refill_per_second(mut self, tokens: f64) -> Self {
        if let BudgetRule::TokenBucket {
            refill_per_second, ..
        } = &mut self.rule
        {
            *refill_per_second = tokens;
        }
        self
    }

    /// How long a ratio budget keeps what a call earned, from 1 s to 60 s.
    pub fn ttl(mut self, lifetime: Duration) -> Self {
        if let BudgetRule::Ratio { ttl, .. } = &mut self.rule {
            *ttl = lifetime;
        }
        self
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl From<BudgetRule> for Budget {
    fn from(rule: BudgetRule) -> Self {
        Self { rule }
    }
}
