//! A multi-layer perceptron, forward only.

use serde::{Deserialize, Serialize};

/// One fully connected layer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// How many values go in.
    pub inputs: usize,
    /// How many come out.
    pub outputs: usize,
    /// One row of `outputs` weights for each input.
    pub weights: Vec<f32>,
    /// One for each output.
    pub biases: Vec<f32>,
}

/// Layers with ReLU between them. Unlike `tanh`, ReLU gives the same bits on every platform.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Network {
    /// From the input to the output.
    pub layers: Vec<Layer>,
}

impl Network {
    /// The last layer's outputs for one input.
    pub fn forward(&self, input: &[f32]) -> Vec<f32> {
        let mut values = input.to_vec();
        for (depth, layer) in self.layers.iter().enumerate() {
            let mut sums = layer.biases.clone();
            for (&value, row) in values
                .iter()
                .zip(layer.weights.chunks(layer.outputs.max(1)))
            {
                if depth == 0 || value > 0.0 {
                    sums.iter_mut()
                        .zip(row)
                        .for_each(|(sum, weight)| *sum += value * weight);
                }
            }
            values = sums;
        }
        values
    }

    /// Every weight and bias, layer by layer, weights first.
    pub fn parameters(&self) -> impl Iterator<Item = &f32> {
        self.layers
            .iter()
            .flat_map(|layer| layer.weights.iter().chain(&layer.biases))
    }

    /// Checks that the layers fit together and lead from `inputs` values to `outputs` values.
    pub fn check_shape(&self, inputs: usize, outputs: usize) -> Result<(), String> {
        let mut width = inputs;
        for (layer, number) in self.layers.iter().zip(1..) {
            let Layer {
                inputs,
                outputs,
                weights,
                biases,
            } = layer;
            if *inputs != width {
                return Err(format!(
                    "layer {number} takes {inputs} inputs but is given {width}"
                ));
            }
            if inputs.checked_mul(*outputs) != Some(weights.len()) || *outputs != biases.len() {
                return Err(format!(
                    "layer {number} is {inputs} by {outputs} but has {} weights and {} biases",
                    weights.len(),
                    biases.len()
                ));
            }
            width = *outputs;
        }
        if width != outputs {
            return Err(format!(
                "the last layer has {width} outputs where {outputs} are needed"
            ));
        }
        Ok(())
    }
}
