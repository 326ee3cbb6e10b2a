//! Finding the edge between healing and sticking.

use serde::{Deserialize, Serialize};
use stormbreak_scenario::Abandoned;

use super::experiment::{Engine, HORIZON_S, Shock};
use super::subject::{Dimensions, Subject};

/// A stall shorter than this many seconds is ordinary jitter.
const SHORTEST_STALL: f64 = 0.01;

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
}

/// What one method says of one mode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// How it stands at the scenario's load.
    pub verdict: Verdict,
    /// The most calls a second at which a full queue drains in time. Null if no queue can form.
    pub safe_rate: Option<f64>,
    /// The shortest stall that sticks at the scenario's load: 0 if overloaded, null if none does.
    pub tipping_stall_s: Option<f64>,
}

impl Finding {
    /// The finding for a backend in which no queue can form.
    pub(super) const UNLIMITED: Self = Self {
        verdict: Verdict::Stable,
        safe_rate: None,
        tipping_stall_s: None,
    };

    pub(super) fn search<E: Engine>(
        engine: &E,
        subject: &Subject,
        dimensions: &Dimensions,
    ) -> Self {
        let (load, capacity) = (subject.load, dimensions.capacity);
        // A backend that drops abandoned work can flicker, healing by chance only to fail again.
        let flickers = subject.lane.backend().abandoned == Abandoned::Drop;
        let is_safe = |rate| {
            (!flickers || engine.heals(rate, Shock::CALM))
                && engine.heals(rate, Shock::worst(dimensions))
        };
        let edge = |from, to| last_passing(from, to, E::RESOLUTION, is_safe);
        // Sweeping up to the load and then on from it keeps the verdict and the safe rate in accord.
        let swept = (1..STEPS).all(|step| is_safe(load * f64::from(step) / f64::from(STEPS)));
        let (verdict, safe_rate, tipping_stall_s) = if swept && is_safe(load) {
            (
                Verdict::Stable,
                figure(edge(load, capacity)).max(load),
                None,
            )
        } else {
            let (safe_rate, (verdict, tipping)) = rayon::join(
                || figure(edge(0.0, load.min(capacity))),
                || tipping(engine, subject, dimensions),
            );
            (verdict, safe_rate, tipping)
        };
        Self {
            verdict,
            safe_rate: Some(safe_rate),
            tipping_stall_s,
        }
    }
}

fn tipping<E: Engine>(
    engine: &E,
    subject: &Subject,
    dimensions: &Dimensions,
) -> (Verdict, Option<f64>) {
    let load = subject.load;
    if !engine.heals(load, Shock::CALM) {
        return (Verdict::Overloaded, Some(0.0));
    }
    let to_fill = subject
        .lane
        .backend()
        .queue
        .map_or(0.0, |queue| f64::from(queue.max(1)) / load);
    let longest = (dimensions.worst_stall + to_fill).min(f64::from(HORIZON_S));
    let heals = |stall| engine.heals(load, Shock::stall(stall));
    // Doubling first spends the effort near the answer, which may be milliseconds or minutes.
    let mut doubling = std::iter::successors(Some(SHORTEST_STALL), |stall| {
        (*stall < longest).then(|| longest.min(2.0 * stall))
    });
    let sticks = doubling.find(|&stall| !heals(stall));
    let edge = |stall: f64| figure(last_passing(stall / 2.0, stall, E::RESOLUTION, heals));
    (Verdict::Vulnerable, sticks.map(edge))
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
