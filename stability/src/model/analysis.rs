//! Everything that `stability model` reports, gathered in the shape of its JSON.

use serde::{Deserialize, Serialize};
use stormbreak_report::text::number;
use stormbreak_scenario::version::STABILITY;

use super::contract::{Contracts, Member, RoundCheck};
use super::parameters::Parameters;
use super::remedy::Remedies;
use super::rest::{Rest, tipping_point};
use super::state::State;
use super::system::System;
use super::trajectory::Fate;

/// Rounds of the trajectory that are listed and checked.
const ROUNDS_LISTED: usize = 60;

/// The analysis of one two-queue system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    /// The format's version.
    pub version: u32,
    /// What was analysed.
    pub parameters: Parameters,
    /// The finding, in a sentence.
    pub statement: String,
    /// Whether the backlog clears from every start.
    pub every_start_drains: bool,
    /// The resting points.
    #[serde(flatten)]
    pub rest: Rest,
    /// The retrier's contracts.
    pub contracts: ContractTable,
    /// One shock, followed and checked against the contracts.
    pub trajectory: Trajectory,
    /// The remedies, where one could help.
    pub remedies: Option<Remedies>,
}

/// The single promise beside the family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContractTable {
    /// The single promise: no retries while the fresh queue is shorter than this.
    pub no_retries_below: f64,
    /// λ(L) for a range of L.
    pub family: Vec<Member>,
}

/// What follows one shock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trajectory {
    /// The drained state that the shock interrupts, if the system has one.
    pub before: Option<RoundCheck>,
    /// Where the shock leaves the queues.
    pub from: State,
    /// Where they end up.
    pub fate: Fate,
    /// The first rounds, from round 0.
    pub rounds: Vec<RoundCheck>,
}

impl Analysis {
    /// Analyses `system`, following a shock to `from` or else to just past the tipping point.
    pub fn of(system: &System, from: Option<State>) -> Self {
        let parameters = system.parameters;
        let rest = Rest::of(system);
        let contracts = Contracts::new(parameters);
        let from = from.unwrap_or_else(|| system.capped(default_shock(&parameters)));
        let fate = Fate::of(system, &rest, from);
        let listed = match fate {
            Fate::Drains { rounds } => ROUNDS_LISTED.min(rounds as usize + 1),
            _ => ROUNDS_LISTED,
        };
        let check = |state| contracts.check(system, state);
        Self {
            version: STABILITY.newest,
            parameters,
            statement: statement(&parameters, &rest),
            every_start_drains: rest.every_start_drains(),
            contracts: ContractTable {
                no_retries_below: contracts.quiet_below(),
                family: contracts.table(),
            },
            trajectory: Trajectory {
                before: rest.drained().map(check),
                from,
                fate,
                rounds: system.path(from).take(listed).map(check).collect(),
            },
            remedies: Remedies::of(system),
            rest,
        }
    }
}

/// A state of the size at which this system's behaviour changes.
pub(super) fn landmark(parameters: &Parameters) -> State {
    let first_retries = State::new(parameters.served_in_time().max(parameters.arrivals), 0.0);
    tipping_point(parameters).unwrap_or(first_retries)
}

fn default_shock(parameters: &Parameters) -> State {
    let landmark = landmark(parameters);
    State::new(landmark.fresh * 1.125, landmark.duplicates)
}

fn statement(parameters: &Parameters, rest: &Rest) -> String {
    let (arrivals, capacity) = (number(parameters.arrivals), number(parameters.capacity));
    let outcome = if rest.fixed_points.is_empty() {
        "there is no resting point, and the queues grow without limit from every start"
    } else {
        "the queues come to rest only at the cap, where work is turned away"
    };
    match rest.drained() {
        None if parameters.headroom() < 0.0 => format!(
            "Arrivals ({arrivals} a round) exceed capacity ({capacity}): {outcome}. No retry policy can cure that."
        ),
        None if parameters
            .queue_cap
            .is_some_and(|cap| cap < parameters.arrivals) =>
        {
            format!("The cap is under one round's arrivals ({arrivals}): {outcome}.")
        }
        None => format!(
            "The timeout is so short that even calm traffic is retried past capacity ({capacity}): {outcome}."
        ),
        Some(drained) if rest.every_start_drains() => format!("Every start drains to {drained}."),
        Some(_) if parameters.headroom() == 0.0 => format!(
            "Arrivals equal capacity ({capacity}), so there is no headroom and a backlog never shrinks."
        ),
        Some(drained) => format!("A small shock drains to {drained}, but a large one never does."),
    }
}
