//! The retrier and the server joined into one loop.

use serde::{Deserialize, Serialize};

use super::parameters::{ParameterError, Parameters};
use super::retrier::Retrier;
use super::server::Server;
use super::state::{Slopes, State, same};

/// The two-queue model with checked parameters.
#[derive(Clone, Copy, Debug)]
pub struct System {
    pub(super) parameters: Parameters,
    /// The component that sends duplicates.
    pub(super) retrier: Retrier,
    /// The component that holds and serves the queues.
    pub(super) server: Server,
}

/// The Jacobian, split by the component that supplies each term.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The retrier's slopes.
    pub retrier: Slopes,
    /// The server's slopes.
    pub server: Slopes,
    /// Cancels the row of a queue that overflows, since a nudge to it is thrown away.
    pub queue_cap: Slopes,
}

impl Terms {
    /// The Jacobian of the whole system.
    pub fn sum(&self) -> Slopes {
        self.retrier + self.server + self.queue_cap
    }
}

impl System {
    /// Builds the components that `parameters` describe.
    ///
    /// # Errors
    ///
    /// When a parameter is out of range.
    pub fn new(parameters: Parameters) -> Result<Self, ParameterError> {
        parameters.check()?;
        Ok(Self::assemble(parameters))
    }

    pub(super) fn assemble(parameters: Parameters) -> Self {
        Self {
            parameters,
            retrier: Retrier(parameters),
            server: Server(parameters),
        }
    }

    /// The queues one round after `state`.
    pub fn step(&self, state: State) -> State {
        self.capped(self.offered(state))
    }

    /// `start`, and the state after each later round.
    pub fn path(&self, start: State) -> impl Iterator<Item = State> {
        std::iter::successors(Some(start), |&state| Some(self.step(state)))
    }

    /// Each component's slopes at `state`.
    pub fn terms(&self, state: State) -> Terms {
        let (retrier, server) = (self.retrier.slopes(state), self.server.slopes(state));
        let (offered, kept) = (self.offered(state), self.step(state));
        let overflows = [
            !same(offered.fresh, kept.fresh),
            !same(offered.duplicates, kept.duplicates),
        ];
        let rows = (retrier + server).0;
        let cancelled =
            [0, 1].map(|row| rows[row].map(|slope| if overflows[row] { 0.0 - slope } else { 0.0 }));
        Terms {
            retrier,
            server,
            queue_cap: Slopes(cancelled),
        }
    }

    /// The share of a round's service that goes to duplicates.
    pub(super) fn wasted_share(&self, state: State) -> f64 {
        self.server.served(state).duplicates / self.parameters.capacity
    }

    pub(super) fn capped(&self, state: State) -> State {
        let cap = self.parameters.queue_cap.unwrap_or(f64::INFINITY);
        State::new(state.fresh.min(cap), state.duplicates.min(cap))
    }

    /// Whether a round leaves `state` as it is. Flows are compared, not queue lengths: beside a
    /// long queue, a steady leak would pass for rounding.
    pub(super) fn rests_at(&self, state: State) -> bool {
        let served = self.server.served(state);
        let balanced = |length: f64, inflow: f64, outflow: f64| {
            let full = self
                .parameters
                .queue_cap
                .is_some_and(|cap| same(length, cap));
            same(inflow, outflow) || full && inflow > outflow
        };
        let retries = self.retrier.retries(state.fresh);
        state.same_as(self.capped(state))
            && balanced(state.fresh, self.parameters.arrivals, served.fresh)
            && balanced(state.duplicates, retries, served.duplicates)
    }

    fn offered(&self, state: State) -> State {
        self.retrier.output(state) + self.server.output(state)
    }
}
