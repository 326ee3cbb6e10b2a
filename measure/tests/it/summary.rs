//! The summary format is kept for good.

use serde_json::{Value, json};
use stormbreak_measure::summary::Summary;

const SAMPLE: &str = include_str!("../samples/summary-v1.json");

#[test]
fn a_version_1_summary_opens_whole() {
    let summary = stormbreak_scenario::version::SUMMARY
        .read::<Summary>(SAMPLE.as_bytes())
        .unwrap();
    let mut expected: Value = serde_json::from_str(SAMPLE).unwrap();
    for mode in expected["modes"].as_array_mut().unwrap() {
        // Figures that were added later are unknown.
        (mode["services"], mode["hops"]) = (json!([]), json!([]));
        (mode["sound"], mode["warnings"]) = (json!(true), json!([]));
        mode["worst_amplification"] = Value::Null;
        mode["latency_ms"]["p999"] = Value::Null;
        mode["failure_latency_ms"]["p999"] = Value::Null;
    }
    assert_eq!(summary.to_json(), expected);
}

#[test]
fn a_newer_summary_is_refused_by_name() {
    let error = stormbreak_scenario::version::SUMMARY
        .read::<Summary>(r#"{"version": 2}"#.as_bytes())
        .unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}
