//! PPO's two losses, differentiated by candle.

use candle_core::{Device, Result, Tensor, Var};
use stormbreak_dirb::{FEATURE_COUNT, Network};

use super::rollout::Sample;

/// How far one round may move a choice's probability before it stops being rewarded for it.
const CLIP: f32 = 0.2;

/// The gradient of the clipped surrogate loss, less `entropy_bonus` times the entropy.
pub(super) fn policy_gradient(
    actor: &Network,
    batch: &[Sample<'_>],
    heads: &[usize],
    entropy_bonus: f64,
) -> Result<Vec<f32>> {
    gradient(actor, batch, |scores| {
        let mut offset = 0;
        let mut chosen = Vec::new();
        let mut entropies = Vec::new();
        for (head, &size) in heads.iter().enumerate() {
            let logs = log_softmax(&scores.narrow(1, offset, size)?.contiguous()?)?;
            let choices = batch.iter().map(|sample| sample.step.choices[head] as u32);
            let choices = Tensor::from_iter(choices, &Device::Cpu)?.unsqueeze(1)?;
            chosen.push(logs.gather(&choices, 1)?);
            entropies.push((logs.exp()? * &logs)?.sum_keepdim(1)?.neg()?);
            offset += size;
        }
        let over_heads = |parts: &[Tensor]| Tensor::cat(parts, 1)?.sum_keepdim(1);
        let before = column(batch, |sample| sample.step.log_probability)?;
        let ratio = (over_heads(&chosen)? - before)?.exp()?;
        let advantage = column(batch, |sample| sample.advantage)?;
        let clipped = (ratio.clamp(1.0 - CLIP, 1.0 + CLIP)? * &advantage)?;
        let surrogate = (ratio * advantage)?.minimum(&clipped)?;
        (surrogate + (over_heads(&entropies)? * entropy_bonus)?)?
            .mean_all()?
            .neg()
    })
}

/// The gradient of the critic's squared error.
pub(super) fn value_gradient(critic: &Network, batch: &[Sample<'_>]) -> Result<Vec<f32>> {
    gradient(critic, batch, |values| {
        (values - column(batch, |sample| sample.value_target)?)?
            .sqr()?
            .mean_all()
    })
}

/// Runs `network` on the batch, and differentiates `loss` of its output by every parameter.
fn gradient(
    network: &Network,
    batch: &[Sample<'_>],
    loss: impl Fn(Tensor) -> Result<Tensor>,
) -> Result<Vec<f32>> {
    let inputs: Vec<f32> = batch
        .iter()
        .flat_map(|sample| &sample.step.input)
        .copied()
        .collect();
    let mut values = Tensor::from_vec(inputs, (batch.len(), FEATURE_COUNT), &Device::Cpu)?;
    // Biases are added as a product with ones: candle's gradient of a broadcast is far slower.
    let ones = column(batch, |_| 1.0)?;
    let mut variables = Vec::new();
    for (depth, layer) in network.layers.iter().enumerate() {
        let weights = Var::from_slice(&layer.weights, (layer.inputs, layer.outputs), &Device::Cpu)?;
        let biases = Var::from_slice(&layer.biases, (1, layer.outputs), &Device::Cpu)?;
        let active = if depth == 0 { values } else { values.relu()? };
        values = (active.matmul(&weights)? + ones.matmul(&biases)?)?;
        variables.extend([weights, biases]);
    }

    let slopes = loss(values)?.backward()?;
    let mut gradient = Vec::new();
    for variable in &variables {
        let Some(slope) = slopes.get(variable) else {
            candle_core::bail!("a layer takes no part in the loss");
        };
        gradient.extend(slope.flatten_all()?.to_vec1::<f32>()?);
    }
    Ok(gradient)
}

fn column(batch: &[Sample<'_>], value: impl Fn(&Sample<'_>) -> f32) -> Result<Tensor> {
    Tensor::from_iter(batch.iter().map(value), &Device::Cpu)?.unsqueeze(1)
}

fn log_softmax(scores: &Tensor) -> Result<Tensor> {
    let shifted = scores.broadcast_sub(&scores.max_keepdim(1)?.detach())?;
    shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)
}
