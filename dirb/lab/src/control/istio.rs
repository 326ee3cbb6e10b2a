//! A decision in the form that Istio takes.

use serde_json::{Value, json};
use stormbreak_measure::Knobs;

/// The merge patch that gives a DestinationRule an Istio budget. A token bucket has none.
pub fn istio_patch(knobs: Knobs) -> Option<Value> {
    let Knobs::Istio { percent, minimum } = knobs else {
        return None;
    };
    // Istio takes a minimum of 0 for unset and gives 3, so 1 is the closest it can get.
    let budget = json!({"percent": percent, "minRetryConcurrency": minimum.max(1)});
    Some(json!({"spec": {"trafficPolicy": {"retryBudget": budget}}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minimum_of_zero_is_never_sent_because_istio_would_read_three() {
        let patch = |minimum| istio_patch(Knobs::istio(0.0, minimum)).unwrap().to_string();
        let expected =
            r#"{"spec":{"trafficPolicy":{"retryBudget":{"percent":0.0,"minRetryConcurrency":1}}}}"#;
        assert_eq!(patch(0), expected);
        assert_eq!(patch(8), expected.replace(":1}", ":8}"));
    }
}
