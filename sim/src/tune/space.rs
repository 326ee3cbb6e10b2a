//! The settings that a search may try.

use std::time::Duration;

use stormbreak::unstable::{BudgetRule, GateRule, Resolved, resolve};
use stormbreak::{BackoffKind, Gate, Mode, Settings, SettingsError};
use stormbreak_scenario::Limits;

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
const IN_FLIGHT: [u32; 8] = [2, 5, 10, 20, 50, 100, 200, 500];

/// One setting to vary while the others stay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Axis {
    InFlight,
    Attempts,
    BudgetSize,
    BudgetRate,
    Base,
    Cap,
}

impl Axis {
    pub(super) const ALL: [Self; 6] = [
        Self::InFlight,
        Self::Attempts,
        Self::BudgetSize,
        Self::BudgetRate,
        Self::Base,
        Self::Cap,
    ];

    /// `around`, with this setting at each of its values. Empty if the mode does not use it.
    /// Waits are shares of each of `deadlines`.
    pub(super) fn values(self, around: Resolved, deadlines: &[Option<Duration>]) -> Vec<Resolved> {
        let shares = |shares: &'static [f64]| {
            deadlines.iter().flat_map(move |deadline| {
                let patience = deadline.unwrap_or(PATIENCE_WITHOUT_A_DEADLINE);
                shares.iter().map(move |&share| patience.mul_f64(share))
            })
        };
        let waits = !matches!(around.backoff, BackoffKind::None | BackoffKind::Immediate);
        let mut values: Vec<Resolved> = match self {
            _ if around.backoff == BackoffKind::None => Vec::new(),
            Self::InFlight => vary_in_flight(around),
            Self::Attempts => vary(around, ATTEMPTS, |to, value| to.max_attempts = value),
            Self::BudgetSize => vary_budget_size(around),
            Self::BudgetRate => vary_budget_rate(around),
            Self::Base if waits => vary(around, shares(&BASE_SHARES), |to, value| {
                to.base = value;
                to.cap = to.cap.max(to.base);
            }),
            Self::Cap if waits => vary(around, shares(&CAP_SHARES), |to, value| to.cap = value),
            Self::Base | Self::Cap => Vec::new(),
        };
        values.retain(|value| value.base <= value.cap);
        values
    }
}

fn vary<T>(
    around: Resolved,
    values: impl IntoIterator<Item = T>,
    mut set: impl FnMut(&mut Resolved, T),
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

/// How many attempts a bulkhead lets out at once.
fn vary_in_flight(around: Resolved) -> Vec<Resolved> {
    let GateRule::Limit(mut rule) = around.gate else {
        return Vec::new();
    };
    vary(around, IN_FLIGHT, move |to, value| {
        rule.max_in_flight = value;
        to.gate = GateRule::Limit(rule);
    })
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

/// `mode` as it comes, under `limits`.
pub(super) fn preset(mode: Mode, limits: &Limits) -> Result<Resolved, SettingsError> {
    resolve(&limits.settings().mode(mode))
}

/// `around` in each of `modes`, with that mode's own budget and room for a retry.
pub(super) fn in_modes(around: Resolved, modes: &[Mode]) -> Result<Vec<Resolved>, SettingsError> {
    let settings = (around.settings()).max_attempts(around.max_attempts.max(ATTEMPTS[0]));
    let in_mode = |&mode: &Mode| resolve(&settings.overlay(&Settings::new().mode(mode)));
    modes.iter().map(in_mode).collect()
}

/// The ways that `modes` offer not to retry: one with no gate, and each that has a gate.
pub(super) fn without_retries(
    around: Resolved,
    modes: &[Mode],
) -> Result<Vec<Resolved>, SettingsError> {
    let mut ways: Vec<Resolved> = Vec::new();
    for mut way in in_modes(around, modes)? {
        way.max_attempts = 1;
        ways.extend((ways.iter().all(|other| other.gate != way.gate)).then_some(way));
    }
    Ok(ways)
}

/// The keys that a search chooses. A hop that is given these keeps its own timeouts.
pub(super) fn chosen_keys(choice: &Resolved) -> Settings {
    let settings = Settings::new().mode(choice.mode);
    if choice.backoff == BackoffKind::None {
        return settings;
    }
    let settings = (settings.max_attempts(choice.max_attempts))
        .base(choice.base)
        .factor(choice.factor)
        .cap(choice.cap);
    if let GateRule::Limit(rule) = choice.gate {
        return settings.gate(Gate::limit(rule.max_in_flight));
    }
    if choice.budget == (BudgetRule::None {}) {
        return settings;
    }
    let budget = serde_json::to_value(choice.budget).and_then(serde_json::from_value);
    settings.budget(budget.expect("a budget is spelt as its rule is"))
}
