//! Running mean and deviation, for normalising observations and rewards.

use serde::{Deserialize, Serialize};
use stormbreak_dirb::Normalisation;

/// Stops a feature that barely moved in training from being magnified later.
const SMALLEST_DEVIATION: f64 = 0.01;

/// Welford's running sums.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    pub(super) fn add(&mut self, value: f64) {
        self.count += 1.0;
        let gap = value - self.mean;
        self.mean += gap / self.count;
        self.squares += gap * (value - self.mean);
    }

    fn deviation(&self) -> f64 {
        if self.count < 2.0 {
            1.0
        } else {
            (self.squares / self.count).sqrt().max(SMALLEST_DEVIATION)
        }
    }

    pub(super) fn standardise(&self, value: f64) -> f32 {
        ((value - self.mean) / self.deviation()) as f32
    }
}

pub(super) fn normalisation(features: &[Moments]) -> Normalisation {
    Normalisation {
        mean: features.iter().map(|moments| moments.mean as f32).collect(),
        deviation: features
            .iter()
            .map(|moments| moments.deviation() as f32)
            .collect(),
    }
}
