//! What the retrier promises the server, and whether a trajectory bears it out.
//!
//! A contract is an assumption and a guarantee. One fixed contract says nothing once its assumption
//! fails, which is just when a storm begins. A family with one member for each queue length always
//! has a member that applies.

use serde::{Deserialize, Serialize};

use super::parameters::Parameters;
use super::state::State;
use super::system::System;

/// Keeps a quotient that is whole on paper from being floored to the number below.
const SLACK: f64 = 1e-9;

/// What a contract says of one round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The assumption and the guarantee both hold.
    Holds,
    /// The assumption fails, so nothing is guaranteed.
    Silent,
    /// The assumption holds and the guarantee does not.
    Broken,
}

/// The retrier's contracts: the single promise, and the family λ(L).
#[derive(Clone, Copy, Debug)]
pub struct Contracts(Parameters);

/// One member of the family.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// L, the fresh requests queued.
    pub queued: f64,
    /// λ(L), the most whole retries in that round.
    pub most_retries: f64,
    /// Whether the single promise also applies at this length.
    pub single_promise_applies: bool,
}

/// One round, judged by both contracts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoundCheck {
    /// The queues at the start of the round.
    #[serde(flatten)]
    pub state: State,
    /// Retries sent, not rounded.
    pub retries: f64,
    /// λ at this queue length.
    pub most_retries: f64,
    /// The standing of the single promise.
    pub single_promise: Standing,
    /// The standing of the family.
    pub family: Standing,
}

impl Contracts {
    /// The contracts that a retrier with these parameters signs.
    pub fn new(parameters: Parameters) -> Self {
        Self(parameters)
    }

    /// The single promise is "no retries while the queue is under" this length.
    pub(super) fn quiet_below(&self) -> f64 {
        self.0.served_in_time()
    }

    /// λ(L): the most whole retries in a round with `queued` fresh requests waiting.
    fn most_retries(&self, queued: f64) -> f64 {
        let late = (queued - self.quiet_below()).max(0.0) / self.0.timeout;
        whole(late.min(self.0.budget()))
    }

    /// The family from an empty queue to well past the single promise's reach.
    pub fn table(&self) -> Vec<Member> {
        const STEPS: u32 = 18;
        let stride = (3.0 * self.quiet_below() / f64::from(STEPS)).ceil();
        (0..=STEPS)
            .map(|step| f64::from(step) * stride)
            .map(|queued| Member {
                queued,
                most_retries: self.most_retries(queued),
                single_promise_applies: queued < self.quiet_below(),
            })
            .collect()
    }

    /// Judges what the retrier of `system` sends at `state`.
    pub fn check(&self, system: &System, state: State) -> RoundCheck {
        let retries = system.retrier.retries(state.fresh);
        let most_retries = self.most_retries(state.fresh);
        let standing = |kept| {
            if kept {
                Standing::Holds
            } else {
                Standing::Broken
            }
        };
        RoundCheck {
            state,
            retries,
            most_retries,
            single_promise: if state.fresh < self.quiet_below() {
                standing(retries == 0.0)
            } else {
                Standing::Silent
            },
            family: standing(whole(retries) <= most_retries),
        }
    }
}

fn whole(requests: f64) -> f64 {
    (requests + SLACK).floor()
}
