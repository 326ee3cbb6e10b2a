//! What shields are good for, on the scenarios in which a caller alone can do little.

use stormbreak_scenario::{Scenario, ShieldSpec, builtin};

use crate::{changed, events, means, scenario};

fn success(scenario: &Scenario, mode: &str) -> f64 {
    means(scenario, mode, 3).success_rate.unwrap_or(0.0)
}

#[test]
fn both_ends_together_save_calls_and_add_little_load() {
    for (name, least, most_load) in [
        ("cascade", 0.90, 1.3),
        ("layers", 0.85, 1.3),
        ("bystander", 0.90, 1.3),
        ("crowd", 0.91, 1.4),
        ("fleet", 0.91, 1.3),
        ("fan-out", 0.99, 1.1),
    ] {
        let mode = means(&builtin(name).unwrap(), "cooperative", 3);
        let (success, load) = (mode.success_rate, mode.worst_amplification);
        assert!(success.unwrap() >= least, "{name}: {success:?}");
        assert!(load.unwrap() <= most_load, "{name}: {load:?}");
    }
}

#[test]
fn a_mild_overload_is_paced_where_calls_have_time_for_one_attempt() {
    let overload = scenario(
        "{duration: 120s, policy: {max_attempts: 5, base: 25ms, attempt_timeout: none, deadline: 1s},
          backend: {workers: 5, queue: 1000, service_time: {kind: exponential, mean: 50ms}},
          clients: [{rate: 120, instances: 20}]}",
    );
    // It can serve 0.83.
    let served = success(&overload, "cooperative");
    assert!(served > 0.71, "{served}");
}

#[test]
fn a_shield_saves_a_crowd_that_knows_nothing_of_it() {
    assert!(success(&builtin("crowd").unwrap(), "full-jitter") < 0.2);
    let shielded = changed("crowd", &["backend.shield.kind=adaptive"]);
    assert!(success(&shielded, "full-jitter") >= 0.88);
}

#[test]
fn a_shield_keeps_most_of_the_capacity_however_the_overload_comes() {
    // Each backend can serve 300 a second, and has 150 for its first 5 s.
    for (why, workers, service_time, timeout, times) in [
        (
            "a queue that grows slowly",
            15,
            "exponential, mean: 50ms",
            1000,
            2.2,
        ),
        (
            "one that grows by the second",
            15,
            "exponential, mean: 50ms",
            1000,
            3.3,
        ),
        (
            "five times the capacity",
            15,
            "exponential, mean: 50ms",
            1000,
            10.0,
        ),
        (
            "a timeout near the answers",
            6,
            "constant, value: 20ms",
            100,
            4.0,
        ),
    ] {
        let overload = scenario(&format!(
            "{{duration: 45s, policy: {{max_attempts: 3, base: 100ms, attempt_timeout: {timeout}ms}},
              backend: {{workers: {workers}, queue: 100000, service_time: {{kind: {service_time}}},
                        shield: {{kind: adaptive}}}},
              clients: [{{rate: 150, spikes: [{{from: 5s, to: 45s, times: {times}}}]}}]}}"
        ));
        let calls = 150.0 * (5.0 + 40.0 * times);
        for mode in ["none", "full-jitter"] {
            let served = means(&overload, mode, 1).success_rate.unwrap() * calls - 750.0;
            let kept = served / (40.0 * 300.0);
            assert!(kept > 0.65, "{why}, {mode}: {kept:.2}");
        }
    }
}

#[test]
fn a_chain_with_some_shields_does_about_as_well_as_one_with_none_or_better() {
    for name in ["cascade", "layers", "bystander"] {
        let bare = builtin(name).unwrap();
        for mode in ["full-jitter", "token-bucket"] {
            let without = success(&bare, mode);
            // Each bit is one service.
            for which in 1..1_u32 << bare.services.len() {
                let mut partly = bare.clone();
                for (bit, service) in partly.services.iter_mut().enumerate() {
                    let is_on = which >> bit & 1 == 1;
                    service.shield = is_on.then_some(ShieldSpec::Adaptive {});
                }
                let with = success(&partly, mode);
                assert!(
                    with >= without - 0.03,
                    "{name}, {mode}, shields {which:b}: {with:.3} against {without:.3}"
                );
            }
        }
    }
}

#[test]
fn a_lane_that_is_only_labelled_as_a_later_mode_runs_the_mode_that_it_names() {
    for label in ["cooperative", "hedged", "bulkhead", "circuit-breaker"] {
        let modes = format!("modes=[{{name: {label}, policy: {{mode: full-jitter}}}}]");
        let scenario = changed("metastable", &[&modes]);
        let [labelled, plain] = [label, "full-jitter"].map(|mode| events(&scenario, mode, 1));
        assert!(labelled == plain, "{label}");
    }
}
