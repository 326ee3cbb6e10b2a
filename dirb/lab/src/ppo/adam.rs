//! The Adam optimiser. candle's own keeps its state private, so it could not be checkpointed.

use serde::{Deserialize, Serialize};
use stormbreak_dirb::Network;

const MOMENTUM: f32 = 0.9;
const SQUARE_MOMENTUM: f32 = 0.999;
const EPSILON: f32 = 1e-5;
const LONGEST_GRADIENT: f32 = 0.5;

/// A network with the running averages of its gradient.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Adam {
    pub(super) network: Network,
    mean: Vec<f32>,
    square: Vec<f32>,
    steps: u64,
}

impl Adam {
    pub(super) fn new(network: Network) -> Self {
        let zeros = vec![0.0; network.parameters().count()];
        Self {
            network,
            mean: zeros.clone(),
            square: zeros,
            steps: 0,
        }
    }

    pub(super) fn check_shape(&self, inputs: usize, outputs: usize) -> Result<(), String> {
        self.network.check_shape(inputs, outputs)?;
        let count = self.network.parameters().count();
        if self.mean.len() != count || self.square.len() != count {
            return Err(format!(
                "the optimiser's state must cover {count} parameters"
            ));
        }
        Ok(())
    }

    /// Takes one step against `gradient`, which is in the order of [`Network::parameters`].
    pub(super) fn descend(&mut self, gradient: &[f32], rate: f64) {
        self.steps = self.steps.saturating_add(1);
        let length = gradient
            .iter()
            .map(|slope| slope * slope)
            .sum::<f32>()
            .sqrt();
        let shrink = (LONGEST_GRADIENT / length).min(1.0);
        let warmth = |momentum: f32| 1.0 - momentum.powf(self.steps as f32);
        let (stride, square_warmth) = (rate as f32 / warmth(MOMENTUM), warmth(SQUARE_MOMENTUM));

        let layers = self.network.layers.iter_mut();
        let parameters = layers.flat_map(|layer| layer.weights.iter_mut().chain(&mut layer.biases));
        let state = self.mean.iter_mut().zip(&mut self.square);
        for ((parameter, slope), (mean, square)) in parameters.zip(gradient).zip(state) {
            let slope = slope * shrink;
            *mean = flush(MOMENTUM * *mean + (1.0 - MOMENTUM) * slope);
            *square = flush(SQUARE_MOMENTUM * *square + (1.0 - SQUARE_MOMENTUM) * slope * slope);
            *parameter -= stride * *mean / ((*square / square_warmth).sqrt() + EPSILON);
        }
    }
}

/// The averages of an idle unit decay into subnormal numbers, on which arithmetic is slow.
fn flush(value: f32) -> f32 {
    if value.abs() < 1e-30 { 0.0 } else { value }
}
