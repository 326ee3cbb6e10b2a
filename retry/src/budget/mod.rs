//! Budgets: whether a retry may be sent at all.

mod builder;
mod ledger;
mod owed;
mod rule;
mod slots;
mod tokens;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

pub use builder::Budget;
use ledger::Ledger;
use owed::OwedWaits;
pub use rule::BudgetRule;
pub(crate) use rule::defaults;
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

/// The most calls that may wait for one budget. Further ones fail at once, so that an outage
/// cannot fill the caller's memory.
const MOST_DEFERRED: u32 = 10_000;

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
///
/// Its flags fill a word: padding in an attempt makes the processor stall as each call is set up.
#[derive(Debug, Default)]
pub(crate) struct Permit(u32);

impl Permit {
    const IN_FLIGHT: u32 = 1;
    const RETRY_SLOT: u32 = 2;

    /// Whether there is anything to [`release`](BudgetState::release).
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.0 != 0
    }
}

/// What a retry took from a budget that keeps accounts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Payment {
    #[default]
    Nothing,
    Tokens(u64),
    /// One retry, from the ledger's slice of this number.
    Ledger(u64),
}

/// What a call wants a further attempt for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purchase {
    /// A retry after this outcome.
    Retry(Outcome),
    /// A hedge, which must leave half of a bucket or a reserve for retries.
    Hedge,
}

/// The state of every kind of budget, so that the rule can change while calls run.
#[derive(Debug, Default)]
pub(crate) struct BudgetState {
    kind: AtomicU8,
    tokens: Tokens,
    slots: Slots,
    ledger: Ledger,
    refused: AtomicU64,
    deferred: AtomicU32,
    pub(crate) owed: OwedWaits,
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
                // Added, since `|=` would store one byte, and reading the whole then stalls the processor.
                permit.0 += Permit::IN_FLIGHT;
                self.slots.attempt_started();
            }
            _ => {}
        }
    }

    /// `paid` is what the call's last retry cost.
    #[inline]
    pub(crate) fn succeeded(&self, paid: Payment) {
        match (self.kind.load(Relaxed), paid) {
            (TOKEN_BUCKET, Payment::Tokens(refund)) => self.tokens.earn(refund),
            (TOKEN_BUCKET | GRPC_THROTTLE, _) => self.tokens.earn_reward(),
            _ => {}
        }
    }

    /// Counts a retryable failure, retried or not, and says whether it leaves retries open.
    pub(crate) fn failed(&self, rule: &BudgetRule) -> bool {
        !matches!(rule, BudgetRule::GrpcThrottle { .. })
            || self.tokens.drain_stays_above_half(TOKEN)
    }

    /// What [`failed`](Self::failed) says, with no new failure.
    pub(crate) fn is_open(&self, rule: &BudgetRule) -> bool {
        !matches!(rule, BudgetRule::GrpcThrottle { .. }) || self.tokens.is_above_half()
    }

    /// False for a token bucket that is down to what the latest successes have earned.
    pub(crate) fn is_ample(&self, rule: &BudgetRule, now: Time) -> bool {
        self.refill(rule, || now);
        !matches!(rule, BudgetRule::TokenBucket { .. }) || self.tokens.is_above_half()
    }

    fn refill(&self, rule: &BudgetRule, now: impl FnOnce() -> Time) {
        if let BudgetRule::TokenBucket {
            refill_per_second, ..
        } = *rule
            && refill_per_second > 0.0
        {
            self.tokens.refill(refill_per_second, now());
        }
    }

    /// Pays for a further attempt, if the budget allows one.
    pub(crate) fn buy(
        &self,
        rule: &BudgetRule,
        purchase: Purchase,
        permit: &mut Permit,
        now: impl FnOnce() -> Time,
    ) -> Option<Payment> {
        let is_hedge = purchase == Purchase::Hedge;
        let spend = |cost, for_retries| {
            let spared = is_hedge.then_some(for_retries);
            (self.tokens.try_spend(cost, spared)).then_some(Payment::Tokens(cost))
        };
        match *rule {
            // Retries can use only its upper half.
            BudgetRule::GrpcThrottle { .. } if is_hedge => spend(TOKEN, 0.75),
            // There, a retry has paid by failing.
            BudgetRule::None {} | BudgetRule::GrpcThrottle { .. } => Some(Payment::Nothing),
            BudgetRule::TokenBucket {
                retry_cost,
                timeout_cost,
                throttle_cost,
                ..
            } => {
                self.refill(rule, now);
                let cost = match purchase {
                    Purchase::Retry(Outcome::TimedOut) => timeout_cost,
                    Purchase::Retry(after) if after.asks_for_less() => {
                        throttle_cost.unwrap_or(retry_cost)
                    }
                    _ => retry_cost,
                };
                spend(millionths(cost), 0.5)
            }
            BudgetRule::Ratio { .. } => self.ledger.try_spend(now(), is_hedge).map(Payment::Ledger),
            BudgetRule::Concurrency {
                percent,
                min_concurrency,
            } => {
                let limit = self.slots.limit(percent, min_concurrency);
                let limit = if is_hedge { limit.div_ceil(2) } else { limit };
                self.slots.try_take(limit).then(|| {
                    permit.0 |= Permit::RETRY_SLOT;
                    Payment::Nothing
                })
            }
        }
    }

    /// Takes back the payment for an attempt that was never sent.
    pub(crate) fn refund(&self, paid: Payment) {
        match paid {
            Payment::Nothing => {}
            Payment::Tokens(cost) => self.tokens.earn(cost),
            Payment::Ledger(slice) => self.ledger.refund(slice),
        }
    }

    /// Takes one of the places of the calls that wait for this budget.
    pub(crate) fn try_defer(&self) -> bool {
        let take = |calls: u32| (calls < MOST_DEFERRED).then(|| calls + 1);
        self.deferred.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(crate) fn end_deferral(&self) {
        self.deferred.fetch_sub(1, Relaxed);
    }

    pub(crate) fn count_refusal(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    /// Gives back what `permit` holds, when its attempt ends or its call is dropped.
    #[inline]
    pub(crate) fn release(&self, permit: &mut Permit) {
        let Permit(held) = std::mem::take(permit);
        if held & Permit::IN_FLIGHT != 0 {
            self.slots.attempt_ended();
        }
        if held & Permit::RETRY_SLOT != 0 {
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
