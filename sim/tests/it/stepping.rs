//! Repeatability, stepping, changes mid-run, and the bounds on a run.

use std::time::Duration;

use stormbreak::Mode;
use stormbreak_measure::event::{Event, Outcome};
use stormbreak_scenario::{builtin, nanos};
use stormbreak_sim::{SimError, Simulation, run, run_many};

use crate::{changed, events, scenario};

#[test]
fn a_seed_fixes_every_event() {
    let storm = builtin("storm").unwrap();
    for mode in ["full-jitter", "adaptive", "dirb"] {
        assert!(events(&storm, mode, 7) == events(&storm, mode, 7), "{mode}");
        assert!(events(&storm, mode, 7) != events(&storm, mode, 8), "{mode}");
    }
}

#[test]
fn the_number_of_cores_changes_nothing() {
    let storm = builtin("storm").unwrap();
    let lanes = [storm.lane("token-bucket").unwrap()];
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let measured = pool.unwrap().install(|| run_many(&lanes, 3, 9));
        measured.unwrap().remove(0).summary
    };
    assert_eq!(on_threads(1), on_threads(4));
}

#[test]
fn steps_and_a_window_change_no_event() {
    // Every 25 ms, a step of `stampede` ends exactly on an event.
    for name in ["storm", "stampede"] {
        let scenario = builtin(name).unwrap();
        for mode in ["istio-budget", "adaptive", "dirb"] {
            let lane = scenario.lane(mode).unwrap();
            let stepped = Simulation::new(&lane, 1, Vec::new());
            let mut stepped = stepped.unwrap().with_window();
            while !stepped.is_done() {
                stepped
                    .run_until(stepped.now() + Duration::from_millis(25))
                    .unwrap();
            }
            assert!(
                stepped.into_sink() == events(&scenario, mode, 1),
                "{name} {mode}"
            );
        }
    }
}

#[test]
fn switching_retries_off_mid_run_ends_a_storm() {
    let storm = changed("storm", &["duration=40s"]);
    let lane = storm.lane("full-jitter").unwrap();
    let mut simulation = Simulation::new(&lane, 1, ()).unwrap();
    simulation.run_until(Duration::from_secs(20)).unwrap();
    assert!(simulation.queue_depth(0) > 450);

    let off = storm.policy.settings().mode(Mode::None);
    simulation.policies()[0].update(&off).unwrap();
    simulation.run_until(Duration::from_secs(30)).unwrap();
    assert!(simulation.queue_depth(0) < 20);
}

#[test]
fn the_window_is_kept_only_if_asked_for_and_leaves_out_pinned_clients() {
    let both = scenario(
        "{duration: 1s, clients: [{bursts: {size: 3}}, {bursts: {size: 50}, mode: immediate}]}",
    );
    let lane = both.lane("istio-budget").unwrap();
    let plain = Simulation::new(&lane, 1, ()).unwrap();
    assert!(plain.telemetry().is_none());

    let mut watched = plain.with_window();
    watched.run_until(Duration::from_secs(2)).unwrap();
    let seen = watched.telemetry().unwrap();
    let seen = seen.tally(Duration::from_secs(2), Duration::ZERO);
    assert_eq!((seen.attempts(), seen.succeeded()), (3.0, 3.0));
}

#[test]
fn an_answer_due_exactly_at_the_cutoff_is_late() {
    let tie = scenario(
        "{duration: 1s, backend: {service_time: {kind: constant, value: 2s}},
          clients: [{bursts: {size: 1}}]}",
    );
    let timed_out = Event::AttemptEnded {
        at: nanos(Duration::from_secs(2)),
        hop: 0,
        attempt: 1,
        latency: nanos(Duration::from_secs(2)),
        outcome: Outcome::Timeout,
    };
    assert_eq!(events(&tie, "none", 1)[1], timed_out);
}

#[test]
fn a_run_without_end_is_stopped_with_the_reason() {
    let stuck = "backend: {workers: 1, service_time: {kind: constant, value: 1h}}";
    let flood = "duration: 10s, clients: [{rate: 1000000}]";
    let one_failure = "duration: 1s, clients: [{bursts: {size: 1}}], backend: {failure_rate: 1}";
    for (yaml, mode, error) in [
        (
            format!("{{{flood}, {stuck}}}"),
            "none",
            SimError::TooManyCalls,
        ),
        (
            format!("{{{flood}, {stuck}, policy: {{deadline: 1ms}}}}"),
            "none",
            SimError::TooManyRequests("backend".to_owned()),
        ),
        (
            format!("{{{one_failure}, policy: {{max_attempts: 4000000000}}}}"),
            "immediate",
            SimError::TooManyAttempts,
        ),
        (
            format!("{{{one_failure}, policy: {{max_attempts: 99, cap: 7d, deadline: none}}}}"),
            "exponential",
            SimError::TooLong,
        ),
        (
            format!("{{{one_failure}}}"),
            "backoff",
            SimError::LiveOnly("backoff".into()),
        ),
    ] {
        let scenario = scenario(&yaml);
        let result = run(&scenario.lane(mode).unwrap(), 1);
        assert_eq!(result.err(), Some(error));
    }
}
