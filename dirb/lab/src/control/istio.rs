//! A decision in the form that Istio takes.

use std::fmt;

use serde_json::json;
use stormbreak_measure::Knobs;

/// A merge patch for a DestinationRule, which displays as one line of JSON.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct IstioPatch {
    percent: f64,
    minimum: u32,
}

impl IstioPatch {
    /// The patch for an Istio budget. A token bucket has none.
    pub fn new(knobs: Knobs) -> Option<Self> {
        match knobs {
            // Istio takes a minimum of 0 for unset and gives 3, so 1 is the closest it can get.
            Knobs::Istio { percent, minimum } => Some(Self {
                percent,
                minimum: minimum.max(1),
            }),
            Knobs::Bucket { .. } => None,
        }
    }
}

impl fmt::Display for IstioPatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let budget = json!({"percent": self.percent, "minRetryConcurrency": self.minimum});
        json!({"spec": {"trafficPolicy": {"retryBudget": budget}}}).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minimum_of_zero_is_never_sent_because_istio_would_read_three() {
        let patch = |minimum| {
            IstioPatch::new(Knobs::istio(0.0, minimum))
                .unwrap()
                .to_string()
        };
        let expected =
            r#"{"spec":{"trafficPolicy":{"retryBudget":{"percent":0.0,"minRetryConcurrency":1}}}}"#;
        assert_eq!(patch(0), expected);
        assert_eq!(patch(8), expected.replace(":1}", ":8}"));
    }
}
