//! The known figures of the two-queue model with capacity 3, arrivals 2 and timeout 2.

use stormbreak_stability::model::{
    Analysis, Contracts, Fate, FixedPoint, Parameters, Rest, Standing, State, System, Trial,
};

const DRAINED: State = State::new(2.0, 0.0);
const TIPPING: State = State::new(8.0, 4.0);
const SHOCK: State = State::new(40.0, 40.0);

fn system(change: impl FnOnce(&mut Parameters)) -> System {
    let mut parameters = Parameters::default();
    change(&mut parameters);
    System::new(parameters).expect("parameters in range")
}

fn plain() -> System {
    system(|_| {})
}

fn fate(system: &System, start: State) -> Fate {
    Fate::of(system, &Rest::of(system), start)
}

fn resting_states(system: &System) -> Vec<State> {
    Rest::of(system)
        .fixed_points
        .iter()
        .map(|point| point.state)
        .collect()
}

fn tipping_point() -> FixedPoint {
    Rest::of(&plain()).fixed_points.remove(1)
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    let near = actual
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(near, "{actual:?} is not {expected:?}");
}

#[test]
fn an_empty_queue_gets_no_service() {
    assert_eq!(plain().step(State::default()), DRAINED);
}

#[test]
fn it_rests_when_drained_and_at_the_tipping_point() {
    assert_eq!(resting_states(&plain()), [DRAINED, TIPPING]);
    assert_eq!(plain().step(TIPPING), TIPPING);
    assert!(Rest::of(&plain()).fixed_points[0].stable);
}

#[test]
fn the_tipping_point_has_the_known_jacobian() {
    let point = tipping_point();
    let expected = [11.0 / 12.0, 1.0 / 6.0, 7.0 / 12.0, 5.0 / 6.0];
    assert_near(point.jacobian.0.as_flattened(), &expected, 1e-12);
    let [larger, smaller] = point.eigenvalues;
    let trace_and_determinant = [larger + smaller, larger * smaller];
    assert_near(&trace_and_determinant, &[1.75, 2.0 / 3.0], 1e-12);
    assert_near(&point.eigenvalues, &[1.1896, 0.5604], 5e-5);
    assert!(!point.stable);
}

#[test]
fn each_component_supplies_its_own_term() {
    let terms = tipping_point().terms;
    assert_near(
        &[terms.retrier.0[1][0], terms.server.0[1][0]],
        &[0.5, 1.0 / 12.0],
        1e-12,
    );
    let text = Analysis::of(&plain(), None).to_string();
    assert!(
        text.contains("7/12 = 1/2 (retrier) + 1/12 (server)"),
        "{text}"
    );
}

#[test]
fn one_request_either_side_of_the_tipping_point_decides() {
    assert_eq!(fate(&plain(), State::new(9.0, 4.0)), Fate::RunsAway);
    assert!(plain().path(State::new(9.0, 4.0)).nth(200).unwrap().total() > 1000.0);
    assert!(fate(&plain(), State::new(7.0, 4.0)).drains());
}

#[test]
fn the_small_gain_test_is_wrong_and_is_told_why() {
    let point = tipping_point();
    assert_near(&[point.coupling_gain], &[7.0 / 72.0], 1e-12);
    assert!(point.small_gain_stable && !point.stable);
    assert!(point.disagreement.unwrap().contains("11/12 and 5/6"));
    assert_eq!(Rest::of(&plain()).fixed_points[0].disagreement, None);
}

#[test]
fn cutting_either_coupling_leaves_the_diagonal() {
    let point = tipping_point();
    assert_near(
        &point.uncoupled_eigenvalues,
        &[11.0 / 12.0, 5.0 / 6.0],
        1e-12,
    );
    for (row, column) in [(0, 1), (1, 0)] {
        let mut cut = point.jacobian;
        cut.0[row][column] = 0.0;
        assert_near(&cut.eigenvalues(), &point.uncoupled_eigenvalues, 1e-12);
    }
}

#[test]
fn a_budget_drains_a_shock_only_below_the_headroom() {
    let with = |budget| fate(&system(|p| p.retry_budget = Some(budget)), SHOCK);
    assert!(
        [0.0, 0.5, 0.99]
            .into_iter()
            .all(|budget| with(budget).drains())
    );
    assert_eq!(with(1.01), Fate::RunsAway);
}

#[test]
fn a_budget_of_exactly_the_headroom_leaves_a_line_of_resting_points() {
    let system = system(|p| p.retry_budget = Some(1.0));
    let line = Rest::of(&system).resting_lines[0];
    assert_eq!(
        (line.from, line.direction, line.to),
        (TIPPING, State::new(1.0, 0.5), None)
    );
    let Fate::Sticks { at, .. } = fate(&system, SHOCK) else {
        panic!("the shock should end on the line");
    };
    assert_near(&[at.fresh, at.total()], &[2.0 * at.duplicates, 80.0], 1e-5);
}

#[test]
fn fresh_first_service_drains_a_shock() {
    let system = system(|p| p.fresh_first = true);
    assert!(fate(&system, SHOCK).drains());
    assert_eq!(resting_states(&system), [DRAINED]);
}

#[test]
fn a_cap_of_7_drains_every_start() {
    let system = system(|p| p.queue_cap = Some(7.0));
    assert!(Rest::of(&system).every_start_drains());
    for (fresh, duplicates) in (0..=7).flat_map(|f| (0..=7).map(move |d| (f, d))) {
        assert!(fate(&system, State::new(fresh.into(), duplicates.into())).drains());
    }
}

#[test]
fn a_cap_of_8_adds_a_second_resting_point() {
    let system = system(|p| p.queue_cap = Some(8.0));
    assert_eq!(resting_states(&system), [DRAINED, TIPPING]);
    assert!(matches!(fate(&system, SHOCK), Fate::Sticks { .. }));
}

#[test]
fn a_cap_of_40_parks_both_queues_with_half_the_service_wasted() {
    let system = system(|p| p.queue_cap = Some(40.0));
    let Fate::Sticks { at, wasted_share } = fate(&system, State::new(30.0, 10.0)) else {
        panic!("the shock should stick");
    };
    assert_near(
        &[at.fresh, at.duplicates, wasted_share],
        &[40.0, 40.0, 0.5],
        1e-6,
    );
    assert!(Rest::of(&system).fixed_points[2].stable);
}

#[test]
fn the_thresholds_are_budget_1_and_cap_8() {
    let remedies = Analysis::of(&plain(), None).remedies.unwrap();
    for (remedy, threshold) in [(remedies.retry_budget, 1.0), (remedies.queue_cap, 8.0)] {
        assert_eq!(remedy.threshold, Some(threshold));
        let drains = |trial: &Trial| trial.fate.drains();
        assert!(remedy.sweep.iter().any(drains) && !remedy.sweep.iter().all(drains));
        for trial in remedy.sweep {
            assert_eq!(
                trial.fate.drains(),
                trial.setting.unwrap() < threshold,
                "{trial:?}"
            );
        }
    }
}

#[test]
fn the_contract_allows_one_retry_for_every_two_requests_past_six() {
    let table = Contracts::new(Parameters::default()).table();
    assert_eq!(table.len(), 19);
    for (queued, member) in (0..).zip(table) {
        assert_eq!(member.queued, f64::from(queued));
        assert_eq!(member.most_retries, f64::from((queued - 6).max(0) / 2));
        assert_eq!(member.single_promise_applies, queued < 6);
    }
}

#[test]
fn a_shock_silences_the_single_promise_while_the_family_binds() {
    let path = Analysis::of(&plain(), None).trajectory;
    assert_eq!(path.from, State::new(9.0, 4.0));
    assert_eq!(path.before.unwrap().single_promise, Standing::Holds);
    assert_eq!(
        (path.rounds[0].retries, path.rounds[0].most_retries),
        (1.5, 1.0)
    );
    for round in path.rounds {
        assert_eq!(
            (round.single_promise, round.family),
            (Standing::Silent, Standing::Holds)
        );
    }
}

#[test]
fn a_hastier_retrier_breaks_both_contracts() {
    let hasty = system(|p| p.timeout = 1.0);
    let round = Contracts::new(Parameters::default()).check(&hasty, State::new(5.0, 0.0));
    assert_eq!(
        (round.single_promise, round.family),
        (Standing::Broken, Standing::Broken)
    );
}

#[test]
fn systems_that_cannot_drain_get_a_plain_statement() {
    let cases = [
        (
            system(|p| p.arrivals = 4.0),
            "exceed capacity (3): there is no resting point",
        ),
        (system(|p| p.arrivals = 3.0), "no headroom"),
        (system(|p| p.timeout = 0.1), "timeout is so short"),
        (system(|p| p.queue_cap = Some(1.0)), "cap is under"),
    ];
    for (system, expected) in cases {
        let statement = Analysis::of(&system, None).statement;
        assert!(statement.contains(expected), "{statement}");
    }
}

#[test]
fn bad_input_is_refused_by_name() {
    for capacity in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let error = System::new(Parameters {
            capacity,
            ..Parameters::default()
        })
        .unwrap_err();
        assert!(error.to_string().starts_with("--capacity is"));
    }
    assert_eq!("9, 4".parse(), Ok(State::new(9.0, 4.0)));
    for text in ["9", "9,4,1", "-1,0", "nan,1", "inf,1"] {
        assert!(text.parse::<State>().is_err(), "{text}");
    }
}
