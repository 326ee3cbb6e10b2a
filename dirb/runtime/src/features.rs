//! The 18 numbers that a model sees.

use std::ops::Index;
use std::time::Duration;

use stormbreak_measure::Knobs;

use crate::telemetry::{BudgetState, Telemetry};
use crate::windows::Windows;

/// How many numbers a model sees.
pub const FEATURE_COUNT: usize = 18;

/// Keeps absurd telemetry from reaching the network as infinity.
const LARGEST_VALUE: f64 = 1e6;

macro_rules! features {
    ($($variant:ident $name:literal $doc:literal,)*) => {
        /// One of the numbers that a model sees, in the order in which it sees them.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Feature {
            $(#[doc = $doc] $variant,)*
        }

        /// The features' names, as model files and reports spell them.
        pub const FEATURE_NAMES: [&str; FEATURE_COUNT] = [$($name,)*];
    };
}

features! {
    SuccessRate "success_rate" "Successful attempts / attempts.",
    LowestSuccessRate "lowest_success_rate" "The same for the worst-served client.",
    RetryRatio "retry_ratio" "Retries / attempts.",
    Amplification "amplification" "Attempts / first attempts.",
    RetryEfficiency "retry_efficiency" "Successful retries / retries.",
    FairnessGap "fairness_gap" "How unevenly clients share the retries.",
    TailLatency "tail_latency" "p95 latency / attempt timeout.",
    Refused "refused" "Refused retries / retries asked for.",
    Failed "failed" "The share of attempts answered with an error.",
    TimedOut "timed_out" "The share of attempts that timed out.",
    SuccessChange "success_change" "The change in success rate between two delta windows.",
    AmplificationChange "amplification_change" "The same for amplification.",
    BudgetUse "budget_use" "Active retries / limit, or the share of a bucket that is empty.",
    RetryPressure "retry_pressure" "Retries a second / the limit, or / a bucket's refill rate.",
    Percent "percent" "The budget's percent / 100, or a bucket's refill rate / 100.",
    Minimum "minimum" "The budget's minimum / 10, or a bucket's capacity / 100.",
    PreviousPercent "previous_percent" "`Percent` at the decision before.",
    PreviousMinimum "previous_minimum" "`Minimum` at the decision before.",
}

/// A value for each [`Feature`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Features(pub [f32; FEATURE_COUNT]);

impl Index<Feature> for Features {
    type Output = f32;

    fn index(&self, feature: Feature) -> &f32 {
        &self.0[feature as usize]
    }
}

/// Turns telemetry into features, remembering the budget that it saw the time before.
#[derive(Debug, Clone)]
pub struct Observer {
    windows: Windows,
    previous: Option<Knobs>,
}

impl Observer {
    /// An observer that has seen nothing yet.
    pub fn new(windows: Windows) -> Self {
        Self {
            windows,
            previous: None,
        }
    }

    /// The features for one decision, or `None` when no attempt ended in the observation window.
    pub fn observe(&mut self, telemetry: &Telemetry, budget: &BudgetState) -> Option<Features> {
        let previous = self.previous.replace(budget.knobs).unwrap_or(budget.knobs);
        let (observation, delta) = (self.windows.observation(), self.windows.delta());
        let seen = telemetry.tally(observation, Duration::ZERO);
        if seen.attempts() == 0.0 {
            return None;
        }

        let recent = telemetry.tally(delta, Duration::ZERO);
        let earlier = telemetry.tally(delta, delta);
        let comparable = recent.attempts() > 0.0 && earlier.attempts() > 0.0;
        let change = |now: f64, before: f64| if comparable { now - before } else { 0.0 };

        let retries_per_second = seen.retries() / observation.min(telemetry.span()).as_secs_f64();
        let [percent, minimum] = scaled(budget.knobs);
        let [previous_percent, previous_minimum] = scaled(previous);
        let values = [
            seen.success_rate(),
            seen.lowest_success_rate(),
            seen.retry_ratio(),
            seen.amplification(),
            seen.retry_efficiency(),
            seen.fairness_gap(),
            telemetry.tail_latency(&seen),
            seen.refused_share(),
            seen.failed_share(),
            seen.timed_out_share(),
            change(recent.success_rate(), earlier.success_rate()),
            change(recent.amplification(), earlier.amplification()),
            budget.in_use / budget.limit.max(1.0),
            retries_per_second / budget.pace().max(1.0),
            percent,
            minimum,
            previous_percent,
            previous_minimum,
        ];
        Some(Features(values.map(|value| {
            value.clamp(-LARGEST_VALUE, LARGEST_VALUE) as f32
        })))
    }
}

/// The first two knobs as features, which stay between 0 and 1 on the grids.
fn scaled(knobs: Knobs) -> [f64; 2] {
    let [first, second, _] = knobs.values();
    match knobs {
        Knobs::Istio { .. } => [first / 100.0, second / 10.0],
        Knobs::Bucket { .. } => [first / 100.0, second / 100.0],
    }
}
