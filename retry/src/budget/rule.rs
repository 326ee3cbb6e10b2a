//! A budget's settings.

use std::time::Duration;

use crate::SettingsError;

/// A limit on retries that all the calls through a policy share.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
pub enum BudgetRule {
    /// Allows every retry.
    // The braces make serde refuse unknown keys here too.
    None {},
    /// Retries spend tokens that successes earn.
    TokenBucket {
        /// The most tokens, and the number at the start.
        #[cfg_attr(feature = "serde", serde(default = "defaults::capacity"))]
        capacity: f64,
        /// What a retry or a hedge costs.
        #[cfg_attr(feature = "serde", serde(default = "defaults::retry_cost"))]
        retry_cost: f64,
        /// What a retry costs after a timeout.
        #[cfg_attr(feature = "serde", serde(default = "defaults::timeout_cost"))]
        timeout_cost: f64,
        /// What a retry costs after throttling, if not `retry_cost`.
        #[cfg_attr(
            feature = "serde",
            serde(default, skip_serializing_if = "Option::is_none")
        )]
        throttle_cost: Option<f64>,
        /// What a success at the first attempt earns.
        #[cfg_attr(feature = "serde", serde(default = "defaults::success_reward"))]
        success_reward: f64,
        /// Tokens added with time alone.
        #[cfg_attr(feature = "serde", serde(default))]
        refill_per_second: f64,
    },
    /// Failures spend tokens, and retries need more than half of them.
    GrpcThrottle {
        /// The most tokens, and the number at the start.
        #[cfg_attr(feature = "serde", serde(default = "defaults::max_tokens"))]
        max_tokens: f64,
        /// What a success earns.
        #[cfg_attr(feature = "serde", serde(default = "defaults::token_ratio"))]
        token_ratio: f64,
    },
    /// Recent calls earn retries.
    #[cfg_attr(feature = "serde", serde(alias = "ratio-budget"))]
    Ratio {
        /// Retries earned by 100 calls.
        #[cfg_attr(
            feature = "serde",
            serde(
                default = "defaults::percent",
                with = "crate::spelling::share::percent"
            )
        )]
        #[cfg_attr(feature = "unstable", schemars(with = "f64", extend("type" = ["number", "string"])))]
        percent: f64,
        /// Retries allowed whatever the traffic.
        #[cfg_attr(feature = "serde", serde(default = "defaults::reserve_per_second"))]
        reserve_per_second: f64,
        /// How long what a call earned lasts.
        #[cfg_attr(
            feature = "serde",
            serde(default = "defaults::ttl", with = "crate::spelling::duration")
        )]
        #[cfg_attr(feature = "unstable", schemars(with = "String"))]
        ttl: Duration,
    },
    /// Retries are limited to a share of the attempts in flight.
    #[cfg_attr(feature = "serde", serde(alias = "istio-budget"))]
    Concurrency {
        /// Retries allowed for 100 attempts in flight.
        #[cfg_attr(
            feature = "serde",
            serde(
                default = "defaults::percent",
                with = "crate::spelling::share::percent"
            )
        )]
        #[cfg_attr(feature = "unstable", schemars(with = "f64", extend("type" = ["number", "string"])))]
        percent: f64,
        /// Retries allowed however few attempts are in flight.
        #[cfg_attr(
            feature = "serde",
            serde(
                default = "defaults::min_concurrency",
                deserialize_with = "crate::spelling::count::deserialize"
            )
        )]
        min_concurrency: u32,
    },
}

impl BudgetRule {
    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let within = SettingsError::check_range;
        let tokens = |key, value| within(key, value, 0.0, 1e9);
        match *self {
            Self::None {} => Ok(()),
            Self::TokenBucket {
                capacity,
                retry_cost,
                timeout_cost,
                throttle_cost,
                success_reward,
                refill_per_second,
            } => {
                tokens("budget.capacity", capacity)?;
                tokens("budget.retry_cost", retry_cost)?;
                tokens("budget.timeout_cost", timeout_cost)?;
                tokens("budget.throttle_cost", throttle_cost.unwrap_or(retry_cost))?;
                tokens("budget.success_reward", success_reward)?;
                tokens("budget.refill_per_second", refill_per_second)
            }
            Self::GrpcThrottle {
                max_tokens,
                token_ratio,
            } => {
                tokens("budget.max_tokens", max_tokens)?;
                tokens("budget.token_ratio", token_ratio)
            }
            Self::Ratio {
                percent,
                reserve_per_second,
                ttl,
            } => {
                within("budget.percent", percent, 0.0, 1000.0)?;
                tokens("budget.reserve_per_second", reserve_per_second)?;
                if !(Duration::from_secs(1)..=Duration::from_secs(60)).contains(&ttl) {
                    return Err(SettingsError::new(
                        "budget.ttl",
                        format!("must be from 1s to 60s, not {ttl:?}"),
                    ));
                }
                Ok(())
            }
            Self::Concurrency { percent, .. } => within("budget.percent", percent, 0.0, 100.0),
        }
    }
}

/// Each source's own defaults, as functions because serde names them.
pub(crate) mod defaults {
    use std::time::Duration;

    macro_rules! defaults {
        ($($key:ident: $type:ty = $value:expr;)*) => {
            $(pub(crate) fn $key() -> $type { $value })*
        };
    }

    defaults! {
        capacity: f64 = 500.0;
        retry_cost: f64 = 5.0;
        timeout_cost: f64 = 10.0;
        success_reward: f64 = 1.0;
        max_tokens: f64 = 10.0;
        token_ratio: f64 = 0.1;
        percent: f64 = 20.0;
        reserve_per_second: f64 = 10.0;
        ttl: Duration = Duration::from_secs(10);
        min_concurrency: u32 = 3;
    }
}
