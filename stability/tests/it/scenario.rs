//! Verdicts and safe loads of scenarios.

use stormbreak_scenario::{Scenario, load};
use stormbreak_stability::scenario::{Assessment, Change, Method, ModeAssessment, Verdict};

fn scenario(name: &str, sets: &[&str]) -> Scenario {
    let sets: Vec<String> = sets.iter().map(|&set| set.to_owned()).collect();
    load(name, &sets).expect("a valid scenario")
}

pub(crate) fn assess(name: &str, mode: &str, sets: &[&str]) -> ModeAssessment {
    let scenario = scenario(name, sets);
    let lanes = [scenario.lane(mode).expect("a known mode")];
    let assessment = Assessment::of(&scenario, &lanes, 1).expect("a mode that can be simulated");
    assessment.modes.into_iter().next().expect("one mode")
}

/// Asserts that the mean-field model gave the answer, and that both methods are near `expected`.
#[track_caller]
fn assert_safe_rate(mode: &ModeAssessment, expected: f64) {
    assert_eq!(
        mode.method,
        Method::MeanField,
        "{:?} {:?}",
        mode.mean_field,
        mode.simulator
    );
    for finding in [Some(mode.finding), mode.simulator] {
        let found = finding.and_then(|finding| finding.safe_rate).unwrap_or(0.0);
        assert!(
            (found / expected - 1.0).abs() < 0.05,
            "{found} is not near {expected}"
        );
    }
}

pub(crate) fn has_note(mode: &ModeAssessment, words: &str) -> bool {
    mode.notes.iter().any(|note| note.contains(words))
}

#[test]
fn three_attempts_leave_a_third_of_capacity_safe() {
    let mode = assess("metastable", "full-jitter", &[]);
    assert_eq!(mode.finding.verdict, Verdict::Vulnerable);
    assert_safe_rate(&mode, 100.0);

    // A stall has to outlast the 1 s timeout before anything is retried.
    let tipping = mode.finding.tipping_stall_s.unwrap();
    assert!((1.0..1.3).contains(&tipping), "{tipping}");
    assert!((mode.simulator.unwrap().tipping_stall_s.unwrap() - tipping).abs() < 0.15);

    let map = mode.map.unwrap();
    assert_eq!(map.recovery_s.concat().len(), 10 * 15);
    for (stall, row) in map.stalls_s.iter().zip(&map.recovery_s) {
        for (&load, recovery) in map.loads.iter().zip(row) {
            assert!(load > 100.0 || recovery.is_some(), "{load} {stall}");
            assert!(
                load < 120.0 || *stall < 4.0 || recovery.is_none(),
                "{load} {stall}"
            );
        }
    }

    let changes: Vec<Change> = mode.remedies.iter().map(|remedy| remedy.change).collect();
    assert!(changes.contains(&Change::MaxAttempts(1)) && changes.contains(&Change::TokenBucket));
    // The queue has to hold about a timeout's work or less, and the workers to serve 600 a second.
    assert!(
        changes
            .iter()
            .any(|change| matches!(change, Change::Queue(250..=330))),
        "{changes:?}"
    );
    assert!(
        changes
            .iter()
            .any(|change| matches!(change, Change::Workers(31..=36))),
        "{changes:?}"
    );
}

#[test]
fn two_attempts_leave_half_of_capacity_safe() {
    let mode = assess(
        "metastable",
        "full-jitter",
        &["policy.max_attempts=2", "clients.web.rate=280"],
    );
    assert_eq!(mode.finding.verdict, Verdict::Vulnerable);
    assert_safe_rate(&mode, 150.0);
}

#[test]
fn without_retries_it_is_stable_almost_to_capacity() {
    let mode = assess("metastable", "none", &[]);
    assert_eq!(
        (mode.finding.verdict, mode.finding.tipping_stall_s),
        (Verdict::Stable, None)
    );
    assert_safe_rate(&mode, 300.0 - 1000.0 / 300.0);
    assert_eq!(mode.remedies, []);
}

#[test]
fn a_deadline_that_cuts_attempts_raises_the_safe_load() {
    let sets = [
        "policy.max_attempts=5",
        "policy.deadline=1.9s",
        "clients.web.rate=100",
    ];
    assert_safe_rate(&assess("metastable", "exponential", &sets), 150.0);
}

#[test]
fn a_queue_just_past_the_timeout_still_sticks() {
    // A stall alone would let this one escape, in the lull before the first timeouts.
    let mode = assess(
        "metastable",
        "immediate",
        &["backend.queue=450", "clients.web.rate=120"],
    );
    assert_eq!(mode.finding.verdict, Verdict::Vulnerable);
    assert!(mode.mean_field.unwrap().safe_rate.unwrap() < 101.0);
}

#[test]
fn a_pinned_client_keeps_its_own_retries() {
    // A fifth of the calls make 3 attempts, and the rest 1.
    assert_safe_rate(&assess("neighbour", "none", &[]), 300.0 / 1.4);
}

#[test]
fn load_above_capacity_is_overloaded_and_needs_workers() {
    let mode = assess("metastable", "none", &["clients.web.rate=400"]);
    assert_eq!(
        (mode.finding.verdict, mode.finding.tipping_stall_s),
        (Verdict::Overloaded, Some(0.0))
    );
    assert!(
        matches!(mode.remedies[..], [ref remedy] if matches!(remedy.change, Change::Workers(22..=25)))
    );
}

#[test]
fn a_budget_is_left_to_the_simulator() {
    let mode = assess("metastable", "token-bucket", &[]);
    assert_eq!(
        (mode.finding.verdict, mode.method),
        (Verdict::Stable, Method::Simulator)
    );
    assert!(mode.mean_field.is_none() && has_note(&mode, "a budget keeps state"));
    assert!(mode.finding.safe_rate.unwrap() > 280.0);
}

#[test]
fn a_shield_is_left_to_the_simulator() {
    let mode = assess(
        "metastable",
        "full-jitter",
        &["backend.shield.kind=adaptive"],
    );
    assert_eq!(mode.method, Method::Simulator);
    assert!(mode.mean_field.is_none() && has_note(&mode, "a shield keeps state"));
}

#[test]
fn hedging_is_left_to_the_simulator() {
    let unpaid = "modes=[{name: unpaid, policy: {mode: full-jitter, hedge: {after: 150ms}}}]";
    let mode = assess("metastable", "unpaid", &[unpaid]);
    assert_eq!(mode.method, Method::Simulator);
    assert_ne!(mode.finding.verdict, Verdict::Stable);
    assert!(mode.mean_field.is_none() && has_note(&mode, "several attempts in flight"));
}

#[test]
fn a_backend_that_drops_abandoned_work_is_left_to_the_simulator() {
    let mode = assess("metastable", "full-jitter", &["backend.abandoned=drop"]);
    assert_eq!(
        (mode.finding.verdict, mode.method),
        (Verdict::Stable, Method::Simulator)
    );
    assert!(has_note(&mode, "drops abandoned work"));
}

#[test]
fn a_busy_system_is_simulated_as_a_smaller_copy() {
    let sets = [
        "backend.workers=1500",
        "backend.queue=100000",
        "clients.web.rate=5000",
    ];
    let mode = assess("metastable", "full-jitter", &sets);
    assert_safe_rate(&mode, 10_000.0);
    assert!(has_note(&mode, "times smaller"));
}

#[test]
fn the_model_overrules_a_copy_too_small_to_stick() {
    let sets = [
        "backend.service_time.mean=200us",
        "policy.attempt_timeout=10ms",
        "clients.web.rate=30000",
    ];
    let mode = assess("metastable", "immediate", &sets);
    assert_eq!(
        (mode.finding.verdict, mode.method),
        (Verdict::Vulnerable, Method::MeanField)
    );
    assert!(has_note(&mode, "methods differ"));
}

#[test]
fn errors_that_are_nearly_always_retried_cost_what_timeouts_do() {
    let mode = assess(
        "metastable",
        "full-jitter",
        &["backend.failure_rate=0.9", "clients.web.rate=50"],
    );
    assert_safe_rate(&mode, 99.0);
    assert!(has_note(&mode, "healed does not mean healthy"));
}

#[test]
fn an_unlimited_queue_is_judged_on_a_long_stall() {
    let mode = assess(
        "metastable",
        "full-jitter",
        &["backend.queue=null", "clients.web.rate=50"],
    );
    assert_safe_rate(&mode, 97.0);
    assert!(has_note(&mode, "queue has no limit"));
}

#[test]
fn bursts_alone_are_no_load() {
    let mode = assess("stampede", "full-jitter", &[]);
    assert_eq!(mode.finding.verdict, Verdict::Stable);
    assert_safe_rate(&mode, 400.0);
    assert!(has_note(&mode, "no steady load"));
}

#[test]
fn unlimited_workers_form_no_queue() {
    let mode = assess("flaky", "full-jitter", &[]);
    assert_eq!(
        (mode.finding.verdict, mode.finding.safe_rate),
        (Verdict::Stable, None)
    );
    assert!(mode.method == Method::NoQueue && has_note(&mode, "unlimited workers"));
}

#[test]
fn a_rate_limit_bounds_capacity() {
    let limit = ["backend.rate_limit={per_second: 40}"];
    let mode = assess("metastable", "none", &limit);
    assert_eq!(
        (mode.finding.verdict, mode.capacity, mode.mean_field),
        (Verdict::Overloaded, Some(40.0), None)
    );
    assert!((35.0..40.0).contains(&mode.finding.safe_rate.unwrap()));
}

#[test]
fn a_curve_counts_at_its_highest_lasting_rate() {
    let load = |curve: &str| {
        let curve = format!("clients.web.curve={curve}");
        let scenario = scenario("metastable", &["clients.web.rate=null", &curve]);
        Assessment::blank(&scenario, &[], 1).unwrap().load
    };
    assert_eq!(load("[{at: 0s, rate: 20}, {at: 55s, rate: 150}]"), 150.0);
    let with_a_blip = "[{at: 0s, rate: 90}, {at: 20s, rate: 400}, {at: 21s, rate: 20}]";
    assert_eq!(load(with_a_blip), 90.0);
}

#[test]
fn a_loop_is_healthy_with_a_standing_queue_and_is_sized_in_workers() {
    // Two workers at 20 ms each answer within the timeout of 400 ms while under 40 callers wait.
    let sets = [
        "backend={workers: 2, service_time: {kind: constant, value: 20ms}}",
        "clients.workers.loop={workers: 10}",
        "faults=[]",
    ];
    let mode = assess("pool", "full-jitter", &sets);
    let loops = mode.loops.unwrap();
    assert_eq!((mode.finding.verdict, loops.workers), (Verdict::Stable, 10));
    assert!((30..40).contains(&loops.safe_workers.unwrap()), "{loops:?}");
}

#[test]
fn another_crate_cannot_be_assessed() {
    let scenario = scenario("flaky", &[]);
    let error = Assessment::of(&scenario, &[scenario.lane("backoff").unwrap()], 1).unwrap_err();
    assert!(error.to_string().contains("only `stormbreak compare`"));
}
