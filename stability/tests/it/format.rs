//! Results that were written once must still open.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stormbreak_scenario::version::STABILITY;
use stormbreak_stability::model::Analysis;
use stormbreak_stability::scenario::Assessment;

fn assert_opens_whole<T: Serialize + DeserializeOwned>(sample: &str) {
    let mut written: Value = serde_json::from_str(sample).expect("JSON");
    let opened: T = STABILITY
        .read(sample.as_bytes())
        .expect("a version 1 result");
    assert_eq!(serde_json::to_value(opened).expect("JSON"), written);

    written["version"] = 2.into();
    let refusal = STABILITY
        .read::<T>(written.to_string().as_bytes())
        .err()
        .expect("a refusal");
    assert!(
        refusal.to_string().contains("format version 2"),
        "{refusal}"
    );
}

#[test]
fn a_version_1_model_result_opens_whole_and_a_newer_one_is_refused() {
    assert_opens_whole::<Analysis>(include_str!("../samples/model-v1.json"));
}

#[test]
fn a_version_1_scenario_result_opens_whole_and_a_newer_one_is_refused() {
    assert_opens_whole::<Assessment>(include_str!("../samples/scenario-v1.json"));
}
