//! The callers' half of the model: it turns a long fresh queue into duplicates.

use super::parameters::Parameters;
use super::state::{Slopes, State, same};

/// Sends again whatever has waited longer than the timeout, up to a budget.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retrier(pub(super) Parameters);

impl Retrier {
    /// Retries sent in a round that starts with `fresh` requests queued.
    pub(super) fn retries(&self, fresh: f64) -> f64 {
        self.overdue(fresh).min(self.0.budget())
    }

    /// What this component adds to next round's queues.
    pub(super) fn output(&self, state: State) -> State {
        State::new(0.0, self.retries(state.fresh))
    }

    /// The slopes of [`Self::output`].
    pub(super) fn slopes(&self, state: State) -> Slopes {
        let (overdue, budget) = (self.overdue(state.fresh), self.0.budget());
        let spent = overdue >= budget || budget.is_finite() && same(overdue, budget);
        let slope = if overdue > 0.0 && !spent {
            1.0 / self.0.timeout
        } else {
            0.0
        };
        Slopes([[0.0, 0.0], [slope, 0.0]])
    }

    fn overdue(&self, fresh: f64) -> f64 {
        ((fresh - self.0.served_in_time()) / self.0.timeout).max(0.0)
    }
}
