//! The server's half of the model: it holds the queues, takes arrivals and divides its service.

use super::parameters::Parameters;
use super::state::{Slopes, State};

/// Serves the two queues in proportion to their lengths, or fresh requests first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Server(pub(super) Parameters);

impl Server {
    /// Requests of each kind served in a round that starts at `state`.
    pub(super) fn served(&self, state: State) -> State {
        if state.total() <= self.0.capacity {
            state
        } else if self.0.fresh_first {
            let fresh = state.fresh.min(self.0.capacity);
            State::new(fresh, self.0.capacity - fresh)
        } else {
            let share = self.0.capacity / state.total();
            State::new(state.fresh * share, state.duplicates * share)
        }
    }

    /// What this component adds to next round's queues: the unserved, and new arrivals.
    pub(super) fn output(&self, state: State) -> State {
        let served = self.served(state);
        State::new(
            state.fresh - served.fresh + self.0.arrivals,
            state.duplicates - served.duplicates,
        )
    }

    /// The slopes of [`Self::output`].
    pub(super) fn slopes(&self, state: State) -> Slopes {
        if state.total() <= self.0.capacity {
            Slopes::default()
        } else if !self.0.fresh_first {
            let scale = self.0.capacity / state.total().powi(2);
            let (fresh, duplicates) = (scale * state.fresh, scale * state.duplicates);
            Slopes([[1.0 - duplicates, fresh], [duplicates, 1.0 - fresh]])
        } else if state.fresh < self.0.capacity {
            Slopes([[0.0, 0.0], [1.0, 1.0]])
        } else {
            Slopes([[1.0, 0.0], [0.0, 1.0]])
        }
    }
}
