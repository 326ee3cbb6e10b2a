//! The three remedies, each tried alone against the same load.

use serde::{Deserialize, Serialize};

use super::parameters::Parameters;
use super::rest::{Rest, tipping_point};
use super::state::State;
use super::system::System;
use super::trajectory::Fate;

/// One remedy at one setting, met by one shock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The budget or the cap. Fresh-first service has no setting, so its sweep varies the shock.
    pub setting: Option<f64>,
    /// Whether the drained state is the only one at rest.
    pub every_start_drains: bool,
    /// Where the shock leaves the queues.
    pub from: State,
    /// What follows.
    pub fate: Fate,
}

/// A sweep over one remedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// The setting below which every start drains, if there is one.
    pub threshold: Option<f64>,
    /// The settings tried.
    pub sweep: Vec<Trial>,
}

/// A sweep over each remedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remedies {
    /// A retrier that sends at most so many retries a round.
    pub retry_budget: Sweep,
    /// A server that serves fresh requests first.
    pub fresh_first: Sweep,
    /// Queues that hold at most so many requests each.
    pub queue_cap: Sweep,
}

impl Remedies {
    /// Sweeps each remedy, or nothing when arrivals leave no headroom or cannot start a storm.
    pub fn of(system: &System) -> Option<Self> {
        let plain = system.parameters.without_remedies();
        let tipping = tipping_point(&plain).filter(|_| plain.headroom() > 0.0)?;
        // A cap helps when it keeps either queue from reaching the tipping point.
        let cap = tipping.longer_queue();
        let shock = 5.0 * cap;
        let budgets = [0.0, 0.25, 0.5, 0.75, 0.9, 1.0, 1.25, 2.0].map(|share| {
            let retry_budget = Some(share * plain.headroom());
            trial(
                Parameters {
                    retry_budget,
                    ..plain
                },
                retry_budget,
                shock,
            )
        });
        let caps = [0.5, 0.75, 0.875, 1.0, 1.25, 2.0, 5.0].map(|share| {
            let queue_cap = Some(share * cap);
            trial(Parameters { queue_cap, ..plain }, queue_cap, shock)
        });
        let fresh_first = Parameters {
            fresh_first: true,
            ..plain
        };
        let shocks =
            [0.25, 0.5, 1.0, 2.0, 4.0].map(|share| trial(fresh_first, None, share * shock));
        // A timeout so short that calm traffic overloads the server leaves a cap nothing to restore.
        let can_be_calm = Rest::of(&System::assemble(plain)).drained().is_some();
        Some(Self {
            retry_budget: Sweep {
                threshold: Some(plain.headroom()),
                sweep: budgets.into(),
            },
            fresh_first: Sweep {
                threshold: None,
                sweep: shocks.into(),
            },
            queue_cap: Sweep {
                threshold: can_be_calm.then_some(cap),
                sweep: caps.into(),
            },
        })
    }
}

fn trial(parameters: Parameters, setting: Option<f64>, shock: f64) -> Trial {
    let system = System::assemble(parameters);
    let rest = Rest::of(&system);
    let from = system.capped(State::new(shock, shock));
    Trial {
        setting,
        every_start_drains: rest.every_start_drains(),
        from,
        fate: Fate::of(&system, &rest, from),
    }
}
