//! Following the queues from one start until their fate is clear.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::rest::Rest;
use super::state::State;
use super::system::System;

/// How long one start is followed.
const MOST_ROUNDS: u32 = 100_000;

/// Where a start leads.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fate {
    /// The backlog clears.
    Drains {
        /// Rounds that it takes.
        rounds: u32,
    },
    /// The queues stop with a backlog.
    Sticks {
        /// Where they stop.
        at: State,
        /// The share of service spent on duplicates there.
        wasted_share: f64,
    },
    /// The queues grow without limit.
    RunsAway,
    /// The queues were still moving when we stopped following them.
    Undecided {
        /// Rounds followed.
        rounds: u32,
    },
}

impl Fate {
    /// Follows `system`, whose resting points are `rest`, from `start`.
    pub fn of(system: &System, rest: &Rest, start: State) -> Self {
        Self::within(MOST_ROUNDS, system, rest, start)
    }

    pub(super) fn within(most_rounds: u32, system: &System, rest: &Rest, start: State) -> Self {
        if rest.fixed_points.is_empty() {
            return Self::RunsAway;
        }
        let drained = rest.drained();
        let mut state = start;
        for rounds in 0..most_rounds {
            if drained.is_some_and(|drained| drained.same_as(state)) {
                return Self::Drains { rounds };
            }
            if system.rests_at(state) {
                let wasted_share = system.wasted_share(state);
                return Self::Sticks {
                    at: state,
                    wasted_share,
                };
            }
            let next = system.step(state);
            // Once both queues grow they keep growing, up to the next resting point if there is one.
            if next.covers(state)
                && system.parameters.queue_cap.is_none()
                && !rest.lies_beyond(state)
            {
                return Self::RunsAway;
            }
            state = next;
        }
        Self::Undecided {
            rounds: most_rounds,
        }
    }

    /// Whether the backlog clears.
    pub fn drains(self) -> bool {
        matches!(self, Self::Drains { .. })
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drains { rounds: 1 } => write!(f, "drains in 1 round"),
            Self::Drains { rounds } => write!(f, "drains in {rounds} rounds"),
            Self::Sticks { at, wasted_share } => {
                let percent = wasted_share * 100.0;
                write!(f, "sticks at {at}, {percent:.0}% of service on duplicates")
            }
            Self::RunsAway => write!(f, "runs away"),
            Self::Undecided { rounds } => write!(f, "still moving after {rounds} rounds"),
        }
    }
}
