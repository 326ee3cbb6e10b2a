//! What a controller is told: recent attempts and the state of the budget.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stormbreak::Policy;
use stormbreak::unstable::{BudgetRule, resolved};
use stormbreak_measure::Knobs;
use stormbreak_scenario::version::{ReadError, TELEMETRY};

use crate::tally::Tally;

/// The length of a slot.
pub(crate) const SLOT_MILLIS: u64 = 500;
/// The most finished slots that telemetry holds.
pub(crate) const SLOTS: u64 = 60;
/// What latency is measured against when a policy has neither attempt timeout nor deadline.
const ASSUMED_TIMEOUT_MS: f64 = 1000.0;

/// A copy of a [`Window`](crate::Window). Its JSON is the body of `GET /telemetry`.
///
/// It carries slots rather than rates, so that each controller can use windows of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Telemetry {
    pub(crate) version: u32,
    /// Where the last slot ends, on the sender's own clock.
    pub(crate) until_ms: u64,
    pub(crate) slot_ms: u64,
    pub(crate) attempt_timeout_ms: Option<f64>,
    pub(crate) budget: Option<BudgetState>,
    /// Oldest first.
    pub(crate) slots: Vec<Tally>,
}

/// A budget's settings and how much of it is taken.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BudgetState {
    /// The settings.
    #[serde(flatten)]
    pub knobs: Knobs,
    /// Active retries, or the tokens missing from a bucket.
    pub in_use: f64,
    /// The retries allowed at once just now, or a bucket's capacity.
    pub limit: f64,
}

/// Why telemetry was refused.
#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    /// It is damaged, or of a later release.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// Its slots have another length than models are trained on.
    #[error("telemetry `slot_ms` is {0}, and this build reads slots of {SLOT_MILLIS} ms")]
    SlotLength(u64),
}

impl Telemetry {
    /// Reads the body of `GET /telemetry`.
    pub fn from_json(body: &[u8]) -> Result<Self, TelemetryError> {
        let telemetry: Self = TELEMETRY.read(body)?;
        if telemetry.slot_ms != SLOT_MILLIS {
            return Err(TelemetryError::SlotLength(telemetry.slot_ms));
        }
        Ok(telemetry)
    }

    /// The budget, if it is of a kind that a controller can set.
    pub fn budget(&self) -> Option<BudgetState> {
        self.budget
    }

    /// The sum over `length` of time that ended `ago`.
    pub fn tally(&self, length: Duration, ago: Duration) -> Tally {
        let slots = |span: Duration| (span.as_millis() / u128::from(SLOT_MILLIS)) as usize;
        let mut sum = Tally::default();
        for slot in self.slots.iter().rev().skip(slots(ago)).take(slots(length)) {
            sum.add(slot);
        }
        sum
    }

    /// The p95 latency in `tally`, over the attempt timeout.
    pub fn tail_latency(&self, tally: &Tally) -> f64 {
        let timeout_ms = self.attempt_timeout_ms.filter(|ms| *ms > 0.0);
        tally.p95_seconds() * 1e3 / timeout_ms.unwrap_or(ASSUMED_TIMEOUT_MS)
    }

    /// How much time the slots cover. It is short while the sender is young.
    pub(crate) fn span(&self) -> Duration {
        Duration::from_millis(self.slots.len() as u64 * SLOT_MILLIS)
    }
}

impl BudgetState {
    pub(crate) fn of<'a>(policies: impl Iterator<Item = &'a Policy>) -> Option<Self> {
        policies.filter_map(Self::of_one).reduce(|sum, next| Self {
            in_use: sum.in_use + next.in_use,
            limit: sum.limit + next.limit,
            ..sum
        })
    }

    fn of_one(policy: &Policy) -> Option<Self> {
        let knobs = Knobs::of(policy)?;
        let state = policy.snapshot().budget;
        let (in_use, limit) = match (knobs, resolved(policy).budget) {
            (Knobs::Bucket { capacity, .. }, BudgetRule::TokenBucket { retry_cost, .. }) => {
                (capacity - state.tokens? / retry_cost, capacity)
            }
            _ => (state.active_retries.into(), state.retry_limit?.into()),
        };
        Some(Self {
            knobs,
            in_use,
            limit,
        })
    }

    /// What the rate of retries is held against.
    pub(crate) fn pace(&self) -> f64 {
        match self.knobs {
            Knobs::Istio { .. } => self.limit,
            Knobs::Bucket {
                refill_per_second, ..
            } => refill_per_second,
        }
    }
}
