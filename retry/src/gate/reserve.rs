//! Bounds the retries that the adaptive gate is not pacing.
//!
//! It is the `token-bucket` budget, except that a retry that rescues its call earns much more than
//! it cost. So retries go on for as long as they work, and where they do not it is the plain budget.

use crate::budget::{Tokens, defaults, millionths};
use crate::time::Time;
use crate::verdict::Outcome;

/// Tokens a second, so that an empty bucket is forgotten within 20 minutes with no calls at all.
const REFILL: f64 = 0.5;

#[derive(Debug)]
pub(super) struct Reserve(Tokens);

impl Default for Reserve {
    fn default() -> Self {
        let tokens = Tokens::default();
        tokens.configure(
            t!("CAP", defaults::capacity()),
            defaults::success_reward(),
            true,
        );
        Self(tokens)
    }
}

impl Reserve {
    pub(super) fn succeeded(&mut self, attempts: u32) {
        match attempts {
            ..=1 => self.0.earn_reward(),
            _ => self
                .0
                .earn(millionths(t!("RESCUE", 16.0) * defaults::retry_cost())),
        }
    }

    pub(super) fn try_retry(&mut self, after: Outcome, now: Time) -> bool {
        self.0.refill(REFILL, now);
        self.0.try_spend(millionths(match after {
            Outcome::TimedOut => defaults::timeout_cost(),
            _ => defaults::retry_cost(),
        }))
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.level() >= defaults::capacity()
    }
}
