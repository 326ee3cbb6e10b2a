//! The summary format is kept for good.

use serde_json::Value;
use stormbreak_scenario::summary::Summary;

const SAMPLE: &str = include_str!("../samples/summary-v1.json");

#[test]
fn a_version_1_summary_opens_whole() {
    let summary = Summary::from_json(SAMPLE).unwrap();
    assert_eq!(
        summary.to_json(),
        serde_json::from_str::<Value>(SAMPLE).unwrap()
    );
}

#[test]
fn a_newer_summary_is_refused_by_name() {
    let error = Summary::from_json(r#"{"version": 2}"#).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}

#[test]
fn the_published_schema_is_the_codes() {
    crate::assert_published("summary.schema.json", &Summary::schema());
}
