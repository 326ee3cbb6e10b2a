//! Playing the policy, and working out how much better than expected each step went.

use std::collections::HashMap;

use anyhow::Result;
use rand::RngExt;
use stormbreak_dirb::{Features, Network, Normalisation};
use stormbreak_scenario::random::Generator;

use super::moments::Moments;
use crate::environment::Environment;
use crate::settings::TrainSettings;

/// λ of generalised advantage estimation. It is low because a budget's effect shows within a few
/// steps, and what comes later is mostly noise.
const TRACE_DECAY: f32 = 0.8;

pub(super) struct Rollout {
    pub(super) steps: Vec<Step>,
}

pub(super) struct Step {
    pub(super) features: Features,
    pub(super) input: Vec<f32>,
    pub(super) choices: Vec<usize>,
    pub(super) log_probability: f32,
    pub(super) entropy: f32,
    pub(super) reward: f64,
    /// The reward, less what other plays of the same moment earned on average.
    pub(super) edge: f64,
    moment: (u64, usize),
    value: f32,
    next_value: f32,
    last: bool,
}

/// A step with what the two networks should learn from it.
pub(super) struct Sample<'a> {
    pub(super) step: &'a Step,
    pub(super) advantage: f32,
    pub(super) value_target: f32,
}

impl Rollout {
    pub(super) fn play(
        mut environment: impl Environment,
        actor: &Network,
        critic: &Network,
        scale: &Normalisation,
        settings: &TrainSettings,
        random: &mut Generator,
    ) -> Result<Self> {
        let look = |features: Features| {
            let input = scale.apply(&features.0);
            (features, critic.forward(&input)[0], input)
        };
        let mut steps = Vec::with_capacity(settings.rollout);
        let mut seen = None;
        for _ in 0..settings.rollout {
            let (features, value, input) = match seen.take() {
                Some(seen) => seen,
                None => look(environment.reset()?),
            };
            let mut scores = actor.forward(&input).into_iter();
            let draws = settings
                .space
                .heads()
                .iter()
                .map(|&size| draw(scores.by_ref().take(size).collect(), random));
            let draws: Vec<Draw> = draws.collect();
            let choices: Vec<usize> = draws.iter().map(|draw| draw.choice).collect();
            let transition = environment.step(&choices)?;
            let next = look(transition.features);
            steps.push(Step {
                features,
                input,
                choices,
                log_probability: draws.iter().map(|draw| draw.log_probability).sum(),
                entropy: draws.iter().map(|draw| draw.entropy).sum(),
                reward: transition.reward,
                edge: 0.0,
                moment: transition.moment,
                value,
                next_value: next.1,
                last: transition.last,
            });
            seen = (!transition.last).then_some(next);
        }
        compare_plays(&mut steps);
        Ok(Self { steps })
    }

    /// A service does not end when an episode does, so the last step too is credited with the
    /// value of where it leads. A policy that leaves a backlog behind pays for it.
    pub(super) fn samples<'a>(&'a self, edges: &Moments, gamma: f64) -> Vec<Sample<'a>> {
        let gamma = gamma as f32;
        let mut advantage = 0.0;
        let sample = |step: &'a Step| {
            let later = if step.last {
                0.0
            } else {
                gamma * TRACE_DECAY * advantage
            };
            advantage = edges.standardise(step.edge) + gamma * step.next_value - step.value + later;
            Sample {
                step,
                advantage,
                value_target: step.value + advantage,
            }
        };
        self.steps.iter().rev().map(sample).collect()
    }
}

/// An incident's own damage is far larger than a budget's effect on it, and a critic cannot foresee
/// it. Other plays met the same damage and do not depend on this play's choices, so subtracting
/// their reward removes the noise and leaves the best policy as it was.
fn compare_plays(steps: &mut [Step]) {
    let mut totals: HashMap<(u64, usize), (f64, f64)> = HashMap::new();
    for step in steps.iter() {
        let (sum, count) = totals.entry(step.moment).or_default();
        *sum += step.reward;
        *count += 1.0;
    }
    for step in steps {
        let (sum, count) = totals[&step.moment];
        // A play with no other to be judged against is taken to be average.
        if count > 1.0 {
            step.edge = step.reward - (sum - step.reward) / (count - 1.0);
        }
    }
}

pub(super) fn standardise_advantages(samples: &mut [Sample<'_>]) {
    let mut moments = Moments::default();
    samples
        .iter()
        .for_each(|sample| moments.add(sample.advantage.into()));
    samples
        .iter_mut()
        .for_each(|sample| sample.advantage = moments.standardise(sample.advantage.into()));
}

struct Draw {
    choice: usize,
    log_probability: f32,
    entropy: f32,
}

/// Samples from the softmax of one head's scores.
fn draw(mut scores: Vec<f32>, random: &mut Generator) -> Draw {
    let top = scores.iter().copied().fold(f32::MIN, f32::max);
    let log_total = top
        + scores
            .iter()
            .map(|score| (score - top).exp())
            .sum::<f32>()
            .ln();
    scores.iter_mut().for_each(|score| *score -= log_total);
    let mut left: f32 = random.random();
    let reached = scores.iter().position(|log| {
        left -= log.exp();
        left < 0.0
    });
    let choice = reached.unwrap_or(scores.len() - 1);
    Draw {
        choice,
        log_probability: scores[choice],
        entropy: -scores.iter().map(|log| log * log.exp()).sum::<f32>(),
    }
}
