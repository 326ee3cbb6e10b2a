//! A circuit breaker: closed, open or half open, by the share of recent attempts that failed.
//!
//! Attempts are known by their numbers, so that one sent in an earlier state counts for nothing.

use std::collections::VecDeque;

use super::rule::{BreakerRule, Forced};
use super::snapshot::GateState;
use crate::time::Time;
use crate::verdict::Outcome;

#[derive(Clone, Copy, Debug, Default)]
enum Circuit {
    #[default]
    Closed,
    Open {
        since: Time,
    },
    /// `trials` have been let through, the last of them at `since`.
    HalfOpen {
        since: Time,
        trials: u32,
    },
}

#[derive(Debug, Default)]
pub(super) struct Breaker {
    /// `None` while the gate is of another kind.
    rule: Option<BreakerRule>,
    circuit: Circuit,
    /// The number of the last attempt sent before the circuit came to this state.
    epoch: u64,
    /// Whether each of the last attempts failed, oldest first. At most a window's worth.
    outcomes: VecDeque<bool>,
    failures: u32,
}

impl Breaker {
    /// A breaker that stops being forced starts closed.
    pub(super) fn configure(&mut self, rule: Option<BreakerRule>, sent: u64) {
        let force = |rule: Option<BreakerRule>| rule.map(|rule| rule.force);
        if force(rule) != force(self.rule) {
            self.enter(Circuit::Closed, sent);
        }
        self.rule = rule;
        let window = rule.map_or(0, |rule| rule.window as usize);
        (self.outcomes).reserve(window.saturating_sub(self.outcomes.len()));
    }

    pub(super) fn state(&self) -> GateState {
        match (self.rule.and_then(|rule| rule.force), self.circuit) {
            (Some(Forced::Open), _) | (_, Circuit::Open { .. }) => GateState::Refusing,
            (_, Circuit::HalfOpen { .. }) => GateState::Probing,
            (_, Circuit::Closed) => GateState::Passing,
        }
    }

    /// Whether an attempt may follow the `sent` that have been. One that is `nested` in a trial is
    /// part of that trial.
    pub(super) fn admits(&mut self, sent: u64, nested: bool, now: Time) -> bool {
        let Some(rule) = self.rule else { return true };
        if let Some(forced) = rule.force {
            return forced == Forced::Closed;
        }
        let trials = match self.circuit {
            Circuit::Closed => return true,
            Circuit::HalfOpen { .. } if nested => return true,
            Circuit::HalfOpen { trials, .. } if trials < rule.trial_calls => trials,
            Circuit::Open { since } | Circuit::HalfOpen { since, .. }
                if now.since(since) < rule.open_for =>
            {
                return false;
            }
            Circuit::Open { .. } => {
                self.enter(self.circuit, sent);
                0
            }
            // Trials that have not ended may have hung, so others are sent beside them.
            Circuit::HalfOpen { .. } => self.outcomes.len() as u32,
        };
        let (since, trials) = (now, trials.saturating_add(1));
        self.circuit = Circuit::HalfOpen { since, trials };
        true
    }

    pub(super) fn attempt_ended(&mut self, number: u64, sent: u64, outcome: Outcome, now: Time) {
        let counts = |rule: &BreakerRule| rule.force.is_none() && number > self.epoch;
        let Some(rule) = self.rule.filter(counts) else {
            return;
        };
        let (enough, kept) = match self.circuit {
            Circuit::Closed => (rule.min_calls.min(rule.window), rule.window),
            Circuit::HalfOpen { .. } => (rule.min_calls.min(rule.trial_calls), rule.trial_calls),
            Circuit::Open { .. } => return,
        };
        while self.outcomes.len() >= kept as usize {
            self.failures -= u32::from(self.outcomes.pop_front() == Some(true));
        }
        let failed = !outcome.shows_health();
        self.outcomes.push_back(failed);
        self.failures += u32::from(failed);
        let judged = self.outcomes.len() as u32;
        if judged < enough {
            return;
        }
        if f64::from(self.failures) / f64::from(judged) >= rule.failure_rate {
            self.enter(Circuit::Open { since: now }, sent);
        } else if matches!(self.circuit, Circuit::HalfOpen { .. }) {
            self.enter(Circuit::Closed, sent);
        }
    }

    /// A trial that is cancelled leaves its turn to another.
    pub(super) fn cancel(&mut self, number: u64) {
        if let Circuit::HalfOpen { trials, .. } = &mut self.circuit {
            *trials = trials.saturating_sub(u32::from(number > self.epoch));
        }
    }

    fn enter(&mut self, circuit: Circuit, sent: u64) {
        (self.circuit, self.epoch, self.failures) = (circuit, sent, 0);
        self.outcomes.clear();
    }
}
