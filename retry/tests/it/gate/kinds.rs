//! The settings of each kind of gate.

use stormbreak::{Gate, Mode, Settings, Share};

use crate::{ms, secs};

fn load(gate: &str) -> Result<Settings, String> {
    let file = format!("gate: {gate}");
    let settings: Settings = serde_saphyr::from_str(&file).map_err(|error| error.to_string())?;
    let policy = settings.build().map_err(|error| error.to_string())?;
    Ok(policy.settings())
}

fn in_full(settings: Settings) -> Settings {
    settings.build().unwrap().settings()
}

#[test]
fn a_file_says_the_same_as_code() {
    let tuned = Gate::breaker()
        .failure_rate(Share::percent(25.0))
        .window(40);
    for (file, gate) in [
        (
            "{kind: breaker, failure_rate: 50%, window: 100, min_calls: 20, open_for: 5s, trial_calls: 10}",
            Gate::breaker(),
        ),
        (
            "{kind: breaker, failure_rate: 25%, window: 40, min_calls: 8, open_for: 250ms, trial_calls: 2}",
            tuned.min_calls(8).open_for(ms(250)).trial_calls(2),
        ),
        ("{kind: breaker, force: open}", Gate::breaker().force_open()),
        (
            "{kind: breaker, force: closed}",
            Gate::breaker().force_closed(),
        ),
        (
            "{kind: breaker, enforce: false}",
            Gate::breaker().enforce(false),
        ),
        (
            "{kind: limit, max_in_flight: 7, max_waiting: 3, max_wait: 2s, enforce: false}",
            Gate::limit(7)
                .max_waiting(3)
                .max_wait(secs(2))
                .enforce(false),
        ),
    ] {
        let full = in_full(Settings::new().gate(gate));
        assert_eq!(load(file).unwrap(), full, "{file}");
        let written = serde_json::to_string(&full).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&written).unwrap(), full);
    }
}

#[test]
fn the_modes_are_full_jitter_behind_their_gates() {
    for (name, gate) in [
        ("circuit-breaker", Gate::breaker()),
        ("bulkhead", Gate::limit(20)),
    ] {
        let named = Settings::new().mode(name.parse().unwrap());
        let spelled_out = Settings::new().mode(Mode::FullJitter).gate(gate);
        let [named, spelled_out] = [named, spelled_out].map(|it| in_full(it).mode(Mode::None));
        assert_eq!(named, spelled_out);
    }
}

#[test]
fn a_bad_setting_is_refused_by_its_key() {
    let failure_rate = |percent| Gate::breaker().failure_rate(Share::percent(percent));
    for (gate, key) in [
        (Gate::limit(0), "gate.max_in_flight"),
        (Gate::limit(1).max_waiting(u32::MAX), "gate.max_waiting"),
        (failure_rate(0.0), "gate.failure_rate"),
        (failure_rate(101.0), "gate.failure_rate"),
        (failure_rate(f64::NAN), "gate.failure_rate"),
        (Gate::breaker().window(0), "gate.window"),
        (Gate::breaker().window(u32::MAX), "gate.window"),
        (Gate::breaker().min_calls(0), "gate.min_calls"),
        (Gate::breaker().trial_calls(0), "gate.trial_calls"),
    ] {
        let error = Settings::new().gate(gate.clone()).build().err();
        assert_eq!(error.as_ref().map(|it| it.key()), Some(key), "{gate:?}");
    }
}

#[test]
fn a_mistake_in_a_file_is_named() {
    for (file, hint) in [
        (
            "{kind: breaker, max_in_flight: 5}",
            "unknown field `max_in_flight`",
        ),
        (
            "{kind: limit, max_in_flight: 5, window: 9}",
            "unknown field `window`",
        ),
        ("{kind: breaker, force: ajar}", "open, closed"),
        ("{kind: breaker, open_for: -1s}", "not a duration"),
    ] {
        let error = load(file).unwrap_err().replace("` or `", ", ");
        assert!(error.contains(hint), "{file}: {error}");
    }
}
