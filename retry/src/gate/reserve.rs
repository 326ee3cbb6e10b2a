//! Bounds the retries that pass the adaptive gate.
//!
//! It is the `token-bucket` budget, except that a retry that rescues its call earns more than it
//! cost. So retries go on for as long as they work, and where they do not it is the plain budget.

use std::time::Duration;

use super::average::blend;
use super::ticket::Ticket;
use crate::budget::{Tokens, defaults, millionths};
use crate::time::Time;
use crate::verdict::Outcome;

/// Retries that a rescued call pays for. So they go on while one in this many succeeds.
const RESCUE: f64 = 8.0;
/// The same after a sign of overload, where one call's rescue may be another's failure. It pays for
/// half as many retries after timeouts, which cost double.
const RESCUE_UNDER_LOAD: f64 = 4.0;
/// The bucket is full again once no retry has been wanted for this long, even with no successes.
const MEMORY: Duration = Duration::from_secs(120);
/// A retry is worth a wait for tokens while over this share of recent ones have saved their call. That
/// is twice the share at which they pay for themselves, so requests that always fail end at once.
const PROMISING: f64 = 2.0 / RESCUE;
/// The weight of one retry in that share.
const GAIN: f64 = 1.0 / 32.0;
/// The share that is assumed until retries have been answered.
const PRIOR: f64 = 0.5;

/// The reserve's answer to a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grant {
    Given,
    /// Not now, but retries that succeed may soon pay for it.
    Later,
    Refused,
}

#[derive(Debug)]
pub(super) struct Reserve {
    tokens: Tokens,
    /// The share of recent retries that succeeded.
    rescued: f64,
    last_wanted: Time,
}

impl Default for Reserve {
    fn default() -> Self {
        let tokens = Tokens::default();
        tokens.configure(defaults::capacity(), defaults::success_reward(), true);
        let last_wanted = Time::ZERO;
        Self {
            tokens,
            rescued: PRIOR,
            last_wanted,
        }
    }
}

impl Reserve {
    /// Notes a success, of a call whose attempt before ended as `after`.
    pub(super) fn succeeded(&mut self, after: Option<Outcome>) {
        let retries = match after {
            None => return self.tokens.earn_reward(),
            Some(Outcome::Throttled | Outcome::TimedOut) => RESCUE_UNDER_LOAD,
            Some(_) => RESCUE,
        };
        (self.tokens).earn(millionths(retries * defaults::retry_cost()));
    }

    pub(super) fn retry_ended(&mut self, succeeded: bool) {
        blend(&mut self.rescued, succeeded.into(), GAIN);
    }

    /// The answer to a retry that it cannot pay for.
    pub(super) fn refusal(&self) -> Grant {
        match self.rescued > PROMISING {
            true => Grant::Later,
            false => Grant::Refused,
        }
    }

    /// Whether a call's next attempt may be sent. It pays if it is a retry and has not yet.
    pub(super) fn charge(&mut self, ticket: &mut Ticket, now: Time) -> bool {
        let Some(after) = ticket.unpaid else {
            return true;
        };
        let pays = self.pays_for(after, now);
        if pays {
            ticket.paid = ticket.unpaid.take();
        }
        pays
    }

    /// Pays for a retry after an attempt that ended so.
    pub(super) fn pays_for(&mut self, after: Outcome, now: Time) -> bool {
        if now.since(std::mem::replace(&mut self.last_wanted, now)) > MEMORY {
            self.tokens.earn(millionths(defaults::capacity()));
            self.rescued = PRIOR;
        }
        self.tokens.try_spend(cost(after), None)
    }

    /// Pays for a hedge, which leaves half of the bucket for retries.
    pub(super) fn pays_for_hedge(&mut self) -> bool {
        self.tokens.try_spend(cost(Outcome::Transient), Some(0.5))
    }

    /// Takes back what a retry that was never sent has paid.
    pub(super) fn refund(&mut self, after: Outcome) {
        self.tokens.earn(cost(after));
    }

    pub(super) fn has_tokens(&self) -> bool {
        self.tokens.level() >= defaults::timeout_cost()
    }

    pub(super) fn is_full(&self) -> bool {
        self.tokens.level() >= defaults::capacity()
    }
}

fn cost(after: Outcome) -> u64 {
    millionths(match after {
        Outcome::TimedOut => defaults::timeout_cost(),
        _ => defaults::retry_cost(),
    })
}
