//! The callers' half of the model: it turns a long fresh queue into duplicates.

use super::parameters::Parameters;
use super::state::{Slopes, State, same};

/// Sends again whatever has waited longer than the timeout, up to a budget.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retrier {
    served_in_time: f64,
    timeout: f64,
    budget: f64,
}

impl Retrier {
    pub(super) fn new(parameters: &Parameters) -> Self {
        Self {
            served_in_time: parameters.served_in_time(),
            timeout: parameters.timeout,
            budget: parameters.retry_budget.unwrap_or(f64::INFINITY),
        }
    }

    /// Retries sent in a round that starts with `fresh` requests queued.
    pub(super) fn retries(&self, fresh: f64) -> f64 {
        self.overdue(fresh).min(self.budget)
    }

    /// What this component adds to next round's queues.
    pub(super) fn output(&self, state: State) -> State {
        State::new(0.0, self.retries(state.fresh))
    }

    /// The slopes of [`Self::output`].
    pub(super) fn slopes(&self, state: State) -> Slopes {
        let overdue = self.overdue(state.fresh);
        let spent = overdue >= self.budget || self.budget.is_finite() && same(overdue, self.budget);
        let slope = if overdue > 0.0 && !spent {
            1.0 / self.timeout
        } else {
            0.0
        };
        Slopes([[0.0, 0.0], [slope, 0.0]])
    }

    fn overdue(&self, fresh: f64) -> f64 {
        ((fresh - self.served_in_time) / self.timeout).max(0.0)
    }
}
