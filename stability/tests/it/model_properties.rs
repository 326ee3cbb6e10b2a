//! What must hold of the two-queue model for any parameters.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stormbreak_stability::model::{Analysis, Fate, Parameters, Remedies, Rest, State, System};

fn parameters() -> impl Strategy<Value = Parameters> {
    let budget = prop::option::of(0.0..6.0);
    let cap = prop::option::of(1.0..80.0);
    (0.5..10.0, 0.05..1.3, 0.2..5.0, budget, any::<bool>(), cap).prop_map(
        |(capacity, load, timeout, retry_budget, fresh_first, queue_cap): (
            f64,
            f64,
            _,
            _,
            _,
            _,
        )| Parameters {
            capacity,
            arrivals: capacity * load,
            timeout,
            retry_budget,
            fresh_first,
            queue_cap,
        },
    )
}

/// Round numbers and the ends of the ranges, which land exactly on the kinks.
fn awkward_parameters() -> impl Strategy<Value = Parameters> {
    let positive = || prop::sample::select(vec![0.001, 0.5, 1.0, 2.0, 3.0, 8.0, 1e6]);
    let or_zero = || prop_oneof![1 => Just(0.0), 6 => positive()];
    let remedies = (
        prop::option::of(or_zero()),
        any::<bool>(),
        prop::option::of(positive()),
    );
    (positive(), or_zero(), positive(), remedies).prop_map(
        |(capacity, arrivals, timeout, (retry_budget, fresh_first, queue_cap))| Parameters {
            capacity,
            arrivals,
            timeout,
            retry_budget,
            fresh_first,
            queue_cap,
        },
    )
}

fn state() -> impl Strategy<Value = State> {
    (0.01..60.0, 0.01..60.0).prop_map(|(fresh, duplicates)| State::new(fresh, duplicates))
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn the_summed_jacobian_matches_finite_differences(parameters in parameters(), at in state()) {
        const NUDGE: f64 = 1e-6;
        let system = System::new(parameters).unwrap();
        let jacobian = system.terms(at).sum().0;
        for (column, (fresh, duplicates)) in [(1.0, 0.0), (0.0, 1.0)].into_iter().enumerate() {
            let slopes = |by: f64| {
                let moved = system.step(at + State::new(fresh * by, duplicates * by));
                let still = system.step(at);
                [(moved.fresh - still.fresh) / by, (moved.duplicates - still.duplicates) / by]
            };
            let (ahead, behind) = (slopes(NUDGE), slopes(-NUDGE));
            for row in 0..2 {
                // The two sides disagree only across a kink.
                prop_assume!((ahead[row] - behind[row]).abs() < 1e-4);
                prop_assert!((jacobian[row][column] - ahead[row]).abs() < 1e-4);
            }
        }
    }

    #[test]
    fn iterating_ends_only_at_a_listed_resting_point(parameters in parameters(), start in state()) {
        let system = System::new(parameters).unwrap();
        let rest = Rest::of(&system);
        let gap = |a: State, b: State| (a.fresh - b.fresh).abs() + (a.duplicates - b.duplicates).abs();
        for point in &rest.fixed_points {
            prop_assert!(gap(system.step(point.state), point.state) < 1e-6);
        }
        match Fate::of(&system, &rest, start) {
            Fate::Sticks { at, .. } => {
                prop_assert!(!rest.every_start_drains());
                let listed = rest.fixed_points.iter().any(|point| gap(point.state, at) < 1e-3);
                prop_assert!(listed || !rest.resting_lines.is_empty());
            }
            Fate::RunsAway => {
                prop_assert!(!rest.every_start_drains());
                let after = |rounds| system.path(start).nth(rounds).unwrap().total();
                prop_assert!(after(2000) > after(1000));
            }
            Fate::Drains { .. } | Fate::Undecided { .. } => {}
        }
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn the_thresholds_part_the_sweeps(parameters in parameters()) {
        let Some(remedies) = Remedies::of(&System::new(parameters).unwrap()) else { return Ok(()) };
        for remedy in [remedies.retry_budget, remedies.queue_cap] {
            let Some(threshold) = remedy.threshold else { continue };
            // A cap under one round's arrivals turns work away even when calm.
            for trial in remedy.sweep.iter().filter(|trial| trial.from.fresh >= parameters.arrivals) {
                prop_assert_eq!(trial.every_start_drains, trial.setting.unwrap() < threshold);
            }
        }
    }

    #[test]
    fn no_figure_is_nan_or_infinite(parameters in awkward_parameters()) {
        let analysis = Analysis::of(&System::new(parameters).unwrap(), None);
        let all = format!("{analysis:?} {analysis}");
        prop_assert!(!all.contains("NaN") && !all.contains("inf"), "{all}");
    }
}
