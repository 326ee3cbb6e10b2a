//! The scenario generator, and the engine on all that it draws.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::Value;
use stormbreak::Mode;
use stormbreak::unstable::resolve;
use stormbreak_measure::event::{Event, Outcome};
use stormbreak_scenario::{Scenario, nanos};
use stormbreak_sim::generate;

use crate::{events, scenario};

#[test]
fn generated_scenarios_are_valid_and_follow_their_seed() {
    for seed in 0..300 {
        let text = serde_json::to_string(&generate(seed)).unwrap();
        assert_eq!(
            scenario(&text).topology(),
            generate(seed).topology(),
            "seed {seed}"
        );
        assert_ne!(generate(seed).duration, generate(seed + 1).duration);
    }
}

/// Every path of keys that has a value, with lists flattened.
fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    found.insert(path.to_owned());
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys(item, path, found)),
        Value::Object(map) => {
            (map.iter()).for_each(|(key, it)| keys(it, &format!("{path}.{key}"), found))
        }
        _ => {}
    }
}

#[test]
fn they_use_every_kind_of_key() {
    let (all, mut found): (Vec<Scenario>, _) = ((0..500).map(generate).collect(), BTreeSet::new());
    (all.iter()).for_each(|it| keys(&serde_json::to_value(it).unwrap(), "", &mut found));
    let wanted = "backend.rate_limit.retry_after services.rate_limit services.parallel \
        services.waiting services.instances services.host services.route services.abandoned \
        services.service_time.parts services.calls.share services.calls.mode services.calls.policy \
        clients.curve clients.loop clients.bursts clients.spikes clients.policy faults.service \
        faults.workers faults.delay faults.slowdown faults.failure_rate";
    for key in wanted.split_whitespace() {
        assert!(found.contains(&format!(".{key}")), "{key}");
    }
    let in_timeouts =
        |it: &Scenario, time| Some(it.policy.attempt_timeout?.div_duration_f64(time).recip());
    assert!(
        all.iter()
            .any(|it| in_timeouts(it, it.duration) > Some(1_000.0))
    );
    assert!(
        (all.iter())
            .any(|it| it.policy.deadline.and_then(|time| in_timeouts(it, time)) > Some(80.0))
    );
    assert!((all.iter()).any(|it| it.policy.attempt_timeout.or(it.policy.deadline).is_none()));
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    arrived: u32,
    served: u32,
    ended: u32,
    good_attempts: u32,
    calls: u32,
    attempts: u32,
    good_calls: u32,
}

/// `events` runs to the end, which asserts that no permit or worker is left held.
fn check_conservation(scenario: &Scenario, mode: &str) {
    let lane = scenario.lane(mode).expect("a known mode");
    let limits = lane
        .hops
        .iter()
        .map(|it| resolve(&it.settings).expect("checked"));
    let (limits, name): (Vec<_>, _) = (limits.collect(), format!("{} {mode}", scenario.name));
    let mut hops = vec![Counts::default(); limits.len()];
    for event in events(scenario, mode, 1) {
        let (counts, limits) = (
            &mut hops[event.hop() as usize],
            &limits[event.hop() as usize],
        );
        let within = |limit: Option<_>, took| limit.is_none_or(|most| took <= nanos(most));
        match event {
            Event::Arrived { .. } => counts.arrived += 1,
            Event::Served { .. } => counts.served += 1,
            Event::AttemptEnded {
                latency, outcome, ..
            } => {
                counts.ended += 1;
                counts.good_attempts += u32::from(outcome == Outcome::Success);
                assert!(within(limits.attempt_timeout, latency), "{name}: {event:?}");
            }
            Event::CallEnded {
                start,
                end,
                attempts,
                succeeded,
                ..
            } => {
                counts.calls += 1;
                counts.attempts += attempts;
                counts.good_calls += u32::from(succeeded);
                assert!(attempts <= limits.attempt_limit(), "{name}: {event:?}");
                assert!(within(limits.deadline, end - start), "{name}: {event:?}");
            }
            Event::CallCancelled { attempts, .. } => {
                counts.calls += 1;
                counts.attempts += attempts;
            }
            Event::Waited { .. } | Event::Drew { .. } => {}
        }
    }
    for (hop, counts) in lane.topology.hops.iter().zip(&hops) {
        let sent = counts.attempts;
        assert_eq!(
            (counts.arrived, counts.ended),
            (sent, sent),
            "{name}: {hop:?}"
        );
        assert_eq!(counts.good_attempts, counts.good_calls, "{name}: {hop:?}");
        assert!(
            (counts.good_calls..=sent).contains(&counts.served),
            "{name}: {hop:?}"
        );
        let Some(caller) = hop.caller else { continue };
        let above = lane
            .topology
            .hops
            .iter()
            .zip(&hops)
            .filter(|(it, _)| it.to == caller);
        let (got, answered) = above.fold((0, 0), |sum, (_, it)| {
            (sum.0 + it.arrived, sum.1 + it.good_calls)
        });
        assert!(counts.calls <= got * hop.times, "{name}: {hop:?}");
        let is_needed = hop.share == 1.0 && !hop.optional;
        assert!(
            !is_needed || counts.good_calls >= answered * hop.times,
            "{name}: {hop:?}"
        );
    }
}

#[test]
fn every_call_on_every_hop_ends_once_and_leaves_nothing_held() {
    (0..240_usize).into_par_iter().for_each(|seed| {
        let scenario = generate(seed as u64);
        let in_turn = Mode::ALL[seed % Mode::ALL.len()];
        check_conservation(&scenario, in_turn.as_str());
        check_conservation(&scenario, "adaptive");
        if scenario.is_graph() {
            check_conservation(&scenario, "hedged");
        }
    });
}
