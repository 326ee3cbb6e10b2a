use serde_json::{Value, json};
use stormbreak_dirb::{ActionSpace, Controller, Model, Telemetry, Windows};

use crate::{SAMPLE_MODEL, at, istio_policy, sample_model, troubled_window};

const SAMPLE_TELEMETRY: &str = include_str!("../samples/telemetry-v1.json");

fn edited(text: &str, pointer: &str, value: Value) -> String {
    let mut json: Value = serde_json::from_str(text).unwrap();
    *json.pointer_mut(pointer).unwrap() = value;
    json.to_string()
}

#[test]
fn the_shipped_model_sets_an_istio_budget_every_five_seconds() {
    assert_eq!(Model::shipped().space(), ActionSpace::Istio);
    assert_eq!(Controller::shipped().period().as_secs(), 5);
}

#[test]
fn a_version_1_model_opens_whole() {
    let model = sample_model();
    assert_eq!(model.windows(), Windows::default());
    assert_eq!(model.to_json().unwrap().trim(), SAMPLE_MODEL.trim());
}

#[test]
fn a_wrong_or_damaged_model_is_refused_with_the_cause() {
    for (pointer, value, cause) in [
        ("/format", json!("summary"), "not a DIRB model"),
        ("/version", json!(2), "format version 2"),
        ("/version", json!("1"), "model file's `version` is \"1\""),
        ("/space", json!("bucket"), "`heads` must be [7, 6]"),
        ("/features/3", json!("cpu"), "`features` must be"),
        ("/windows/delta_ms", json!(0), "delta window"),
        ("/layers", json!([]), "18 outputs where 12"),
        ("/layers/0/inputs", json!(17), "layer 1 takes 17"),
        ("/layers/0/outputs", json!(u64::MAX), "layer 1 is 18 by"),
        ("/layers/0/weights/5", json!(0.25), "checksum"),
        ("/layers/0/weights/5", json!(null), "damaged"),
        ("/normalisation/mean", json!([0.0]), "18 means"),
        ("/normalisation/deviation/0", json!(0.0), "above 0"),
    ] {
        let error = Model::from_json(&edited(SAMPLE_MODEL, pointer, value)).unwrap_err();
        assert!(error.to_string().contains(cause), "{pointer}: {error}");
    }
    let cut_short = Model::from_json(&SAMPLE_MODEL[..900]).unwrap_err();
    assert!(cut_short.to_string().contains("damaged"));
}

#[test]
fn version_1_telemetry_opens_whole() {
    let expected = troubled_window().telemetry(at(10.0), [&istio_policy()]);
    assert_eq!(
        Telemetry::from_json(SAMPLE_TELEMETRY.as_bytes()).unwrap(),
        expected
    );
}

#[test]
fn telemetry_of_another_format_is_refused_with_the_cause() {
    for (pointer, value, cause) in [
        ("/version", json!(2), "format version 2"),
        ("/slot_ms", json!(0), "`slot_ms` is 0"),
        ("/slots", json!(3), "damaged"),
    ] {
        let text = edited(SAMPLE_TELEMETRY, pointer, value);
        let error = Telemetry::from_json(text.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(cause), "{pointer}: {error}");
    }
}

#[test]
fn telemetry_that_does_not_add_up_still_gives_a_decision() {
    for (pointer, value) in [
        ("/slots/18/clients/1/retries", json!(u32::MAX)),
        ("/slots/18/timed_out", json!(u32::MAX)),
        ("/slots/18/latency", json!(vec![u32::MAX; 5000])),
        ("/attempt_timeout_ms", json!(1e-300)),
        ("/budget/in_use", json!(-1e300)),
    ] {
        let text = edited(SAMPLE_TELEMETRY, pointer, value);
        let telemetry = Telemetry::from_json(text.as_bytes()).unwrap();
        assert_eq!(
            Controller::shipped().decide(Some(&telemetry)).fallback,
            None,
            "{pointer}"
        );
    }
}
