//! The settings that a search may try.

use std::time::Duration;

use stormbreak::unstable::{BudgetRule, Resolved, resolve};
use stormbreak::{BackoffKind, Mode, SettingsError};
use stormbreak_scenario::Scenario;

const ATTEMPTS: [u32; 6] = [2, 3, 4, 5, 7, 10];
/// A wait is worth trying in proportion to how long the call may take.
const BASE_SHARES: [f64; 5] = [0.004, 0.01, 0.04, 0.1, 0.2];
const CAP_SHARES: [f64; 3] = [0.1, 0.2, 0.5];
const PATIENCE_WITHOUT_A_DEADLINE: Duration = Duration::from_secs(10);

const CAPACITIES: [f64; 5] = [25.0, 100.0, 250.0, 500.0, 2_000.0];
const SUCCESS_REWARDS: [f64; 4] = [0.25, 0.5, 1.0, 2.5];
const MAX_TOKENS: [f64; 4] = [10.0, 30.0, 100.0, 1_000.0];
const TOKEN_RATIOS: [f64; 4] = [0.1, 0.25, 0.5, 1.0];
const PERCENTS: [f64; 5] = [0.0, 5.0, 10.0, 20.0, 50.0];
const RESERVES: [f64; 3] = [1.0, 10.0, 50.0];
const MINIMUMS: [u32; 4] = [1, 3, 8, 20];

/// One setting to vary while the others stay.
#[derive(Clone, Copy, Debug)]
pub(super) enum Axis {
    Attempts,
    BudgetSize,
    BudgetRate,
    Base,
    Cap,
}

impl Axis {
    pub(super) const ALL: [Self; 5] = [
        Self::Attempts,
        Self::BudgetSize,
        Self::BudgetRate,
        Self::Base,
        Self::Cap,
    ];

    /// `around`, with this setting at each of its values. Empty if the mode does not use it.
    pub(super) fn values(self, around: Resolved) -> Vec<Resolved> {
        let patience = around.deadline.unwrap_or(PATIENCE_WITHOUT_A_DEADLINE);
        let share = |share: f64| patience.mul_f64(share);
        let waits = !matches!(around.backoff, BackoffKind::None | BackoffKind::Immediate);
        let mut values: Vec<Resolved> = match self {
            _ if around.backoff == BackoffKind::None => Vec::new(),
            Self::Attempts => vary(around, ATTEMPTS, |to, value| to.max_attempts = value),
            Self::BudgetSize => vary_budget_size(around),
            Self::BudgetRate => vary_budget_rate(around),
            Self::Base if waits => vary(around, BASE_SHARES, |to, value| {
                to.base = share(value);
                to.cap = to.cap.max(to.base);
            }),
            Self::Cap if waits => vary(around, CAP_SHARES, |to, value| to.cap = share(value)),
            Self::Base | Self::Cap => Vec::new(),
        };
        values.retain(|value| value.base <= value.cap);
        values
    }
}

fn vary<T>(
    around: Resolved,
    values: impl IntoIterator<Item = T>,
    set: impl Fn(&mut Resolved, T),
) -> Vec<Resolved> {
    let varied = |value| {
        let mut settings = around;
        set(&mut settings, value);
        settings
    };
    values.into_iter().map(varied).collect()
}

/// `$around`, with one field of its budget at each of `$values`.
macro_rules! vary_budget {
    ($around:expr, $kind:ident.$field:ident, $values:expr) => {
        vary($around, $values, |to, value| {
            if let BudgetRule::$kind { $field, .. } = &mut to.budget {
                *$field = value;
            }
        })
    };
}

/// How many retries the budget allows at once.
fn vary_budget_size(around: Resolved) -> Vec<Resolved> {
    match around.budget {
        BudgetRule::None {} => Vec::new(),
        BudgetRule::TokenBucket { .. } => vary_budget!(around, TokenBucket.capacity, CAPACITIES),
        BudgetRule::GrpcThrottle { .. } => {
            vary_budget!(around, GrpcThrottle.max_tokens, MAX_TOKENS)
        }
        BudgetRule::Ratio { .. } => vary_budget!(around, Ratio.reserve_per_second, RESERVES),
        BudgetRule::Concurrency { .. } => {
            vary_budget!(around, Concurrency.min_concurrency, MINIMUMS)
        }
    }
}

/// How many retries the budget allows for each call.
fn vary_budget_rate(around: Resolved) -> Vec<Resolved> {
    match around.budget {
        BudgetRule::None {} => Vec::new(),
        BudgetRule::TokenBucket { .. } => {
            vary_budget!(around, TokenBucket.success_reward, SUCCESS_REWARDS)
        }
        BudgetRule::GrpcThrottle { .. } => {
            vary_budget!(around, GrpcThrottle.token_ratio, TOKEN_RATIOS)
        }
        BudgetRule::Ratio { .. } => vary_budget!(around, Ratio.percent, PERCENTS),
        BudgetRule::Concurrency { .. } => vary_budget!(around, Concurrency.percent, PERCENTS),
    }
}

/// Where the search of `mode` starts: under each scenario's limits.
///
/// A deadline is a promise to the caller, so all start with the shortest.
pub(super) fn starts(scenarios: &[Scenario], mode: Mode) -> Result<Vec<Resolved>, SettingsError> {
    let deadlines = scenarios.iter().filter_map(|each| each.policy.deadline);
    let deadline = deadlines.min();
    let start = |each: &Scenario| resolve(&each.policy.settings().mode(mode).deadline(deadline));
    scenarios.iter().map(start).collect()
}
