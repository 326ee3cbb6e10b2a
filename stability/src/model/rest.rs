//! Where the queues can stand still, and whether they return there after a nudge.

use serde::{Deserialize, Serialize};
use stormbreak_report::text::{fraction, number};

use super::parameters::Parameters;
use super::state::{Slopes, State, same};
use super::system::{System, Terms};

/// A state that a round leaves unchanged, with the motion around it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixedPoint {
    /// Where it is.
    #[serde(flatten)]
    pub state: State,
    /// Whether every request is served in the round after it arrives.
    pub drained: bool,
    /// The share of service spent on duplicates.
    pub wasted_share: f64,
    /// The sum of `terms`.
    pub jacobian: Slopes,
    /// Each component's part of the Jacobian.
    pub terms: Terms,
    /// The Jacobian's eigenvalues, larger first.
    pub eigenvalues: [f64; 2],
    /// The eigenvalues with either coupling set to zero and the other entries held.
    pub uncoupled_eigenvalues: [f64; 2],
    /// The product of the two couplings.
    pub coupling_gain: f64,
    /// Whether a small nudge dies away.
    pub stable: bool,
    /// What the small-gain test says: whether `coupling_gain` is under 1.
    pub small_gain_stable: bool,
    /// Why the two verdicts differ, when they do.
    pub disagreement: Option<String>,
}

/// A straight run of resting points.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestingLine {
    /// Its lowest point.
    pub from: State,
    /// The step along it, scaled so that the larger part is 1.
    pub direction: State,
    /// Its highest point, if it ends.
    pub to: Option<State>,
}

impl RestingLine {
    /// The point `far` steps along it.
    pub(super) fn at(&self, far: f64) -> State {
        self.from + State::new(self.direction.fresh * far, self.direction.duplicates * far)
    }
}

/// Every resting point of one system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rest {
    /// Lone points and the ends of lines, shortest queues first.
    pub fixed_points: Vec<FixedPoint>,
    /// Lines of points, which appear when a flow exactly fills the headroom.
    pub resting_lines: Vec<RestingLine>,
}

impl Rest {
    /// Solves for the resting points of `system`.
    pub fn of(system: &System) -> Self {
        let mut states: Vec<State> = Vec::new();
        for state in candidates(system) {
            if system.rests_at(state) && !states.iter().any(|seen| seen.same_as(state)) {
                states.push(state);
            }
        }
        states.sort_by(|a, b| a.total().total_cmp(&b.total()));
        let line = states.iter().find_map(|&from| line_from(system, from));
        Self {
            fixed_points: states
                .iter()
                .map(|&at| FixedPoint::at(system, at))
                .collect(),
            resting_lines: line.into_iter().collect(),
        }
    }

    /// The state with no backlog, if the system can stay there.
    pub(super) fn drained(&self) -> Option<State> {
        let point = self.fixed_points.iter().find(|point| point.drained)?;
        Some(point.state)
    }

    /// Whether the drained state is the only one at rest.
    ///
    /// Longer queues never lead to shorter ones, so then nothing can stop a backlog on its way down.
    pub fn every_start_drains(&self) -> bool {
        self.drained().is_some() && self.fixed_points.len() == 1 && self.resting_lines.is_empty()
    }

    /// Whether queues that are growing past `state` could still come to rest.
    pub(super) fn lies_beyond(&self, state: State) -> bool {
        let ahead = |end: State| end.covers(state);
        self.fixed_points.iter().any(|point| ahead(point.state))
            || self
                .resting_lines
                .iter()
                .any(|line| line.to.is_none_or(ahead))
    }
}

/// Where retries would use up exactly the headroom if no remedy were applied.
pub(super) fn tipping_point(parameters: &Parameters) -> Option<State> {
    let headroom = parameters.headroom();
    (headroom >= 0.0 && parameters.arrivals > 0.0).then(|| {
        let fresh = parameters.served_in_time() + parameters.timeout * headroom;
        State::new(fresh, fresh * headroom / parameters.arrivals)
    })
}

/// The solution of each linear piece of the model. Only those that lie in their own piece rest.
fn candidates(system: &System) -> Vec<State> {
    let parameters = &system.parameters;
    let (capacity, arrivals) = (parameters.capacity, parameters.arrivals);
    let calm = system.capped(State::new(arrivals, 0.0)).fresh;
    let mut states = vec![State::new(calm, system.retrier.retries(calm))];
    states.extend(tipping_point(parameters));
    if let Some(cap) = parameters.queue_cap {
        let retries = system.retrier.retries(cap);
        states.extend([State::new(cap, cap), State::new(calm, cap)]);
        if retries < capacity {
            states.push(State::new(cap, cap * retries / (capacity - retries)));
        }
        if arrivals < capacity {
            states.push(State::new(cap * arrivals / parameters.headroom(), cap));
        }
    }
    states
        .into_iter()
        .map(|state| system.capped(state))
        .collect()
}

fn line_from(system: &System, from: State) -> Option<RestingLine> {
    /// A line that reaches this many times its start's distance from the origin has no end.
    const ENDLESS: f64 = 1e12;
    let parameters = &system.parameters;
    let in_proportion = State::new(parameters.arrivals, parameters.headroom().max(0.0));
    let scale = from.total().max(parameters.capacity);
    let along = |way: State| {
        let unit = way.longer_queue();
        let direction = State::new(way.fresh / unit, way.duplicates / unit);
        let line = RestingLine {
            from,
            direction,
            to: None,
        };
        let rests = |far| system.rests_at(line.at(far));
        let (near, far) = (scale * 1e-3, scale * ENDLESS);
        let end = || (!rests(far)).then(|| line.at(bisect(near, far, 100, rests)));
        rests(near).then(|| RestingLine { to: end(), ..line })
    };
    along(in_proportion).or_else(|| along(State::new(0.0, 1.0)))
}

/// The last value that `holds`, between one where it does and one where it does not.
pub(super) fn bisect(
    mut does: f64,
    mut does_not: f64,
    halvings: u32,
    holds: impl Fn(f64) -> bool,
) -> f64 {
    for _ in 0..halvings {
        let middle = f64::midpoint(does, does_not);
        if holds(middle) {
            does = middle;
        } else {
            does_not = middle;
        }
    }
    does
}

impl FixedPoint {
    fn at(system: &System, state: State) -> Self {
        let terms = system.terms(state);
        let jacobian = terms.sum();
        let eigenvalues = jacobian.eigenvalues();
        let stable = eigenvalues[0] < 1.0 && !same(eigenvalues[0], 1.0);
        let small_gain_stable = jacobian.coupling_gain() < 1.0;
        let served = system.server.served(state);
        Self {
            state,
            drained: served.same_as(state) && same(served.fresh, system.parameters.arrivals),
            wasted_share: system.wasted_share(state),
            jacobian,
            terms,
            eigenvalues,
            uncoupled_eigenvalues: jacobian.uncoupled().eigenvalues(),
            coupling_gain: jacobian.coupling_gain(),
            stable,
            small_gain_stable,
            disagreement: (stable != small_gain_stable).then(|| disagreement(jacobian)),
        }
    }

    /// Whether a nudge neither grows nor dies away.
    pub(super) fn is_neutral(&self) -> bool {
        same(self.eigenvalues[0], 1.0)
    }
}

fn disagreement(jacobian: Slopes) -> String {
    let (fresh, duplicates) = (jacobian.0[0][0], jacobian.0[1][1]);
    let forgotten = (1.0 - fresh) * (1.0 - duplicates);
    let result = if forgotten > 0.0 {
        let gain = number(jacobian.coupling_gain() / forgotten);
        format!("counting that, the gain round the loop is {gain}, which is not under 1")
    } else {
        "a queue that keeps all of a nudge never returns".to_owned()
    };
    format!(
        "The small-gain test multiplies only the couplings. It misses that the queues carry {} and \
         {} of a nudge into the next round: {result}.",
        fraction(fresh),
        fraction(duplicates),
    )
}
