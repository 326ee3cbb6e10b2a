//! Finding the edge between healing and sticking.

use serde::{Deserialize, Serialize};
use stormbreak_scenario::Abandoned;

use super::experiment::Engine;
use super::reach::Reach;
use super::subject::Subject;

/// A stall shorter than this many seconds is ordinary jitter.
const SHORTEST_STALL: f64 = 0.01;

/// A load of a graph is found safe only if about this many calls meet the stall.
const FEWEST_CALLS: f64 = 5.0;

/// How a system stands at its load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It heals from any backlog.
    Stable,
    /// It is healthy, but a big enough shock sticks.
    Vulnerable,
    /// It fails with no shock at all.
    Overloaded,
    /// It healed from every shock that was tried, but a bound on the work left some untried.
    Undecided,
}

/// What one method says of one mode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// How it stands at the scenario's load.
    pub verdict: Verdict,
    /// The most calls a second at which a full queue drains in time. Null if no queue can form, or
    /// the search was cut short.
    pub safe_rate: Option<f64>,
    /// The shortest stall that sticks at the scenario's load: 0 if overloaded, null if none does.
    pub tipping_stall_s: Option<f64>,
}

impl Finding {
    /// The finding for a system in which no queue can form.
    pub(super) const UNLIMITED: Self = Self {
        verdict: Verdict::Stable,
        safe_rate: None,
        tipping_stall_s: None,
    };

    /// The finding for a system that fails even while it is idle.
    pub(super) const FUTILE: Self = Self {
        verdict: Verdict::Overloaded,
        safe_rate: Some(0.0),
        tipping_stall_s: Some(0.0),
    };

    /// Shocks each of `suspects`. With the finding comes the one whose stall is the tipping stall.
    pub(super) fn search<E: Engine>(
        engine: &E,
        subject: &Subject,
        reach: Reach,
        suspects: &[usize],
    ) -> (Self, Option<usize>) {
        let dimensions = reach.dimensions;
        let (load, ceiling) = (subject.demand.load, dimensions.ceiling);
        // A service that drops abandoned work or sheds load can flicker, healing by chance only to
        // fail again.
        let services = &subject.lane.topology.services;
        let flickers = (services.iter())
            .any(|it| it.spec.abandoned == Abandoned::Drop || it.spec.shield.is_on());
        let shocks = || {
            let trials = suspects.iter().flat_map(|&it| reach.trials(it));
            flickers.then(|| reach.calm()).into_iter().chain(trials)
        };
        let is_safe = |rate| shocks().all(|shock| engine.heals(rate, shock));
        // People act on `stable`, so it takes more than healing as a rule.
        let is_sure = |rate| {
            shocks().all(|shock| engine.always_heals(rate, reach.with_relapse_watched(shock)))
        };
        // Where one call can start a storm, a trickle would pass only if no call met the shock.
        let trickle = match subject.is_graph() {
            true => (FEWEST_CALLS / dimensions.involved_share(subject) / reach.worst_stall)
                .min(ceiling / 200.0),
            false => 0.0,
        };
        let passes = |rate| rate >= trickle && is_safe(rate);
        let edge = |from, to| figure(last_passing(from, to, E::RESOLUTION, passes));
        // Sweeping up to the load and then on from it keeps the verdict and the safe rate in accord.
        let swept = (1..STEPS).all(|step| is_safe(load * f64::from(step) / f64::from(STEPS)));
        let is_stable = swept && is_safe(load) && is_sure(load);
        let (safe_rate, (verdict, tipping_stall_s, tipping_service)) = if is_stable {
            let verdict = match reach.is_cut_short() {
                true => Verdict::Undecided,
                false => Verdict::Stable,
            };
            (edge(load, ceiling).max(load), (verdict, None, None))
        } else {
            rayon::join(
                || edge(0.0, load.min(ceiling)),
                || {
                    if !engine.heals(load, reach.calm()) {
                        return (Verdict::Overloaded, Some(0.0), None);
                    }
                    let (stall, service) = tipping(engine, subject, reach, suspects).unzip();
                    (Verdict::Vulnerable, stall, service)
                },
            )
        };
        let finding = Self {
            verdict,
            safe_rate: (!reach.is_cut_short()).then_some(safe_rate),
            tipping_stall_s,
        };
        (finding, tipping_service)
    }
}

/// The shortest stall that sticks, and of which of `suspects`.
fn tipping<E: Engine>(
    engine: &E,
    subject: &Subject,
    reach: Reach,
    suspects: &[usize],
) -> Option<(f64, usize)> {
    let load = subject.demand.load;
    let to_fill = |&service: &usize| {
        let queue = reach.dimensions.services[service].full_queue?;
        Some(queue.max(1.0) / (load * subject.requests_per_call[service]))
    };
    let to_fill = suspects.iter().filter_map(to_fill).fold(0.0, f64::max);
    let longest = (reach.worst_stall + to_fill).min(reach.horizon_s().into());
    // Doubling first spends the effort near the answer, which may be milliseconds or minutes.
    let mut doubling = std::iter::successors(Some(SHORTEST_STALL), |stall| {
        (*stall < longest).then(|| longest.min(2.0 * stall))
    });
    doubling.find_map(|stall| {
        let edge = |&service: &usize| {
            let heals = |stall| engine.heals(load, reach.stall(service, stall));
            let edge = || figure(last_passing(stall / 2.0, stall, E::RESOLUTION, heals));
            (!heals(stall)).then(|| (edge(), service))
        };
        (suspects.iter().filter_map(edge)).min_by(|a, b| a.0.total_cmp(&b.0))
    })
}

/// Parts into which each pass of a sweep cuts what is left.
const STEPS: u32 = 4;

/// Walks from `from`, taken to pass, towards `to`, taken to fail, and gives the last value before
/// the first failure, to within `resolution` of itself.
///
/// Each pass sweeps upwards in smaller steps. Bisection could land on a lucky pass beyond a
/// failure, and runs that fail are also the slow ones.
pub(super) fn last_passing(
    from: f64,
    to: f64,
    resolution: f64,
    mut passes: impl FnMut(f64) -> bool,
) -> f64 {
    const MOST_PASSES: u32 = 6;
    let (mut best, mut step) = (from, to - from);
    for _ in 0..MOST_PASSES {
        if step.abs() <= resolution * best.abs() {
            break;
        }
        step /= f64::from(STEPS);
        let passed = (1..STEPS).take_while(|&count| passes(best + step * f64::from(count)));
        best += step * passed.count() as f64;
    }
    best
}

/// `value` rounded down to three significant digits, as no search here knows more.
pub(super) fn figure(value: f64) -> f64 {
    if value <= 0.0 {
        return 0.0;
    }
    let places = 2 - value.log10().floor() as i32;
    let unit = 10_f64.powi(places.abs());
    if places > 0 {
        (value * unit).floor() / unit
    } else {
        (value / unit).floor() * unit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_stops_at_the_first_failure_in_either_direction() {
        let with_a_gap = |value: f64| !(24.0..30.0).contains(&value);
        assert!((23.7..24.0).contains(&last_passing(0.0, 100.0, 0.01, with_a_gap)));
        assert!((60.0..60.7).contains(&last_passing(100.0, 0.0, 0.01, |value| value > 60.0)));
        assert_eq!(last_passing(0.0, 100.0, 0.01, |_| false), 0.0);
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [99.27, 29_666.0, 0.012_34, 0.0].map(figure),
            [99.2, 29_600.0, 0.0123, 0.0]
        );
    }
}
