//! Each key of the scenario format has the effect that it promises.

use stormbreak_measure::event::Event;
use stormbreak_scenario::{Scenario, builtin};

use crate::{changed, events, means};

fn recovered(scenario: &Scenario, mode: &str) -> Option<bool> {
    means(scenario, mode, 3).recovered
}

#[test]
fn a_remedy_on_the_server_ends_the_storm_in_its_own_lane_only() {
    let scenario = changed(
        "metastable",
        &["modes=[full-jitter,
            {name: short, policy: {mode: full-jitter}, backend: {queue: 100}},
            {name: fresh, policy: {mode: full-jitter}, backend: {order: fresh-first}},
            {name: lifo, policy: {mode: full-jitter}, backend: {order: lifo}}]"],
    );
    assert_eq!(recovered(&scenario, "full-jitter"), Some(false));
    for remedy in ["short", "fresh", "lifo"] {
        assert_eq!(recovered(&scenario, remedy), Some(true), "{remedy}");
    }
}

#[test]
fn dropping_abandoned_work_saves_calls() {
    let success = |abandoned: &str| {
        let scenario = changed("metastable", &[&format!("backend.abandoned={abandoned}")]);
        means(&scenario, "none", 3).success_rate.unwrap()
    };
    assert!(success("drop") > success("serve") + 0.1);
}

#[test]
fn a_fleet_behind_one_sidecar_has_the_budget_of_one_caller() {
    assert_eq!(
        recovered(&builtin("fleet").unwrap(), "istio-budget"),
        Some(false)
    );
    let shared = changed("fleet", &["shared_policy=true"]);
    let single = builtin("metastable").unwrap();
    assert!(events(&shared, "istio-budget", 1) == events(&single, "istio-budget", 1));
}

#[test]
fn a_pinned_client_keeps_its_mode() {
    let clients = means(&builtin("neighbour").unwrap(), "none", 1).clients;
    let amplification: Vec<f64> = clients
        .iter()
        .filter_map(|each| each.amplification)
        .collect();
    assert_eq!(amplification[..2], [1.0, 1.0]);
    assert!(amplification[2] > 1.5);
}

#[test]
fn the_mode_dirb_starts_as_the_static_budget_and_then_moves_it() {
    let scenario = builtin("metastable").unwrap();
    let [tuned, fixed] = ["dirb", "istio-budget"].map(|mode| events(&scenario, mode, 1));
    let is_early = |event: &Event| {
        !matches!(
            event,
            Event::Arrived {
                at: 5_000_000_000..,
                ..
            }
        )
    };
    let early = fixed.iter().take_while(|event| is_early(event)).count();
    assert!(early > 1_000, "five seconds of events, not {early}");
    assert!(tuned[..early] == fixed[..early]);
    assert!(tuned != fixed);
}

#[test]
fn the_incident_in_the_docs_goes_as_they_say() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/postmortem-layers.md");
    let page = std::fs::read_to_string(page).unwrap();
    let yaml = page.split("```").find_map(|part| part.strip_prefix("yaml"));
    let incident = crate::scenario(yaml.unwrap());
    for entry in &incident.modes {
        let should_recover = !["full-jitter", "one-layer"].contains(&&*entry.name);
        assert_eq!(
            recovered(&incident, &entry.name),
            Some(should_recover),
            "{}",
            entry.name
        );
    }
}
