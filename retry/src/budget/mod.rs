//! Budgets: whether a retry may be sent at all.

mod ledger;
mod rule;
mod slots;
mod tokens;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use ledger::Ledger;
pub(crate) use rule::defaults;
pub use rule::{Budget, BudgetRule};
use slots::Slots;
use tokens::TOKEN;
pub(crate) use tokens::{Tokens, millionths};

use crate::time::Time;
use crate::verdict::Outcome;

// The rule's kind, in a form that a successful call can read without a lock.
const NONE: u8 = 0;
const TOKEN_BUCKET: u8 = 1;
const GRPC_THROTTLE: u8 = 2;
const RATIO: u8 = 3;
const CONCURRENCY: u8 = 4;

/// A budget's state at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BudgetSnapshot {
    /// Tokens in the bucket, or retries that a ratio budget has left. `None` for other budgets.
    pub tokens: Option<f64>,
    /// Attempts in flight. Only a concurrency budget counts them.
    pub in_flight: u32,
    /// Retries that are waiting or in flight. Only a concurrency budget counts them.
    pub active_retries: u32,
    /// The most retries that a concurrency budget now allows at once.
    pub retry_limit: Option<u32>,
    /// Retries refused since the policy was built.
    pub refused: u64,
}

/// What one attempt holds of a budget. It outlives a change of rule, so counts stay balanced.
#[derive(Debug, Default)]
pub(crate) struct Permit {
    in_flight: bool,
    retry_slot: bool,
}

impl Permit {
    /// Whether there is anything to [`release`](BudgetState::release).
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.in_flight || self.retry_slot
    }
}

/// The state of every kind of budget, so that the rule can change while calls run.
#[derive(Debug, Default)]
pub(crate) struct BudgetState {
    kind: AtomicU8,
    tokens: Tokens,
    slots: Slots,
    ledger: Ledger,
    refused: AtomicU64,
}

impl BudgetState {
    pub(crate) fn configure(&self, rule: &BudgetRule) {
        let previous = self.kind.load(Relaxed);
        let kind = match *rule {
            BudgetRule::None {} => NONE,
            BudgetRule::TokenBucket {
                capacity,
                success_reward,
                ..
            } => {
                self.tokens
                    .configure(capacity, success_reward, previous != TOKEN_BUCKET);
                TOKEN_BUCKET
            }
            BudgetRule::GrpcThrottle {
                max_tokens,
                token_ratio,
            } => {
                self.tokens
                    .configure(max_tokens, token_ratio, previous != GRPC_THROTTLE);
                GRPC_THROTTLE
            }
            BudgetRule::Ratio {
                percent,
                reserve_per_second,
                ttl,
            } => {
                self.ledger.configure(percent, reserve_per_second, ttl);
                RATIO
            }
            BudgetRule::Concurrency { .. } => CONCURRENCY,
        };
        self.kind.store(kind, Relaxed);
    }

    #[inline]
    pub(crate) fn attempt_started(
        &self,
        permit: &mut Permit,
        first: bool,
        now: &mut impl FnMut() -> Time,
    ) {
        match self.kind.load(Relaxed) {
            RATIO if first => self.ledger.earn(now),
            CONCURRENCY => {
                permit.in_flight = true;
                self.slots.attempt_started();
            }
            _ => {}
        }
    }

    /// `paid` is what the call's last retry cost a token bucket.
    #[inline]
    pub(crate) fn succeeded(&self, paid: Option<u64>) {
        match (self.kind.load(Relaxed), paid) {
            (TOKEN_BUCKET, Some(refund)) => self.tokens.earn(refund),
            (TOKEN_BUCKET | GRPC_THROTTLE, _) => self.tokens.earn_reward(),
            _ => {}
        }
    }

    /// Counts a retryable failure, retried or not, and says whether it leaves retries open.
    pub(crate) fn failed(&self, rule: &BudgetRule) -> bool {
        !matches!(rule, BudgetRule::GrpcThrottle { .. })
            || self.tokens.drain_stays_above_half(TOKEN)
    }

    /// Pays for a retry after `outcome`. `open` is what [`failed`](Self::failed) said.
    pub(crate) fn try_retry(
        &self,
        rule: &BudgetRule,
        permit: &mut Permit,
        paid: &mut Option<u64>,
        outcome: Outcome,
        open: bool,
        now: impl FnOnce() -> Time,
    ) -> bool {
        let allowed = match *rule {
            BudgetRule::None {} | BudgetRule::GrpcThrottle { .. } => open,
            BudgetRule::TokenBucket {
                retry_cost,
                timeout_cost,
                refill_per_second,
                ..
            } => {
                if refill_per_second > 0.0 {
                    self.tokens.refill(refill_per_second, now());
                }
                let cost = millionths(if outcome == Outcome::TimedOut {
                    timeout_cost
                } else {
                    retry_cost
                });
                *paid = self.tokens.try_spend(cost).then_some(cost);
                paid.is_some()
            }
            BudgetRule::Ratio { .. } => self.ledger.try_spend(now()),
            BudgetRule::Concurrency {
                percent,
                min_concurrency,
            } => {
                permit.retry_slot = self
                    .slots
                    .try_take(self.slots.limit(percent, min_concurrency));
                permit.retry_slot
            }
        };
        if !allowed {
            self.count_refusal();
        }
        allowed
    }

    pub(crate) fn count_refusal(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    /// Gives back what `permit` holds, when its attempt ends or its call is dropped.
    #[inline]
    pub(crate) fn release(&self, permit: &mut Permit) {
        if std::mem::take(&mut permit.in_flight) {
            self.slots.attempt_ended();
        }
        if std::mem::take(&mut permit.retry_slot) {
            self.slots.give_back();
        }
    }

    pub(crate) fn snapshot(&self, rule: &BudgetRule) -> BudgetSnapshot {
        let (tokens, retry_limit) = match *rule {
            BudgetRule::None {} => (None, None),
            BudgetRule::TokenBucket { .. } | BudgetRule::GrpcThrottle { .. } => {
                (Some(self.tokens.level()), None)
            }
            BudgetRule::Ratio { .. } => (Some(self.ledger.retries_left()), None),
            BudgetRule::Concurrency {
                percent,
                min_concurrency,
            } => (None, Some(self.slots.limit(percent, min_concurrency))),
        };
        BudgetSnapshot {
            tokens,
            in_flight: self.slots.in_flight(),
            active_retries: self.slots.retries(),
            retry_limit,
            refused: self.refused.load(Relaxed),
        }
    }
}
