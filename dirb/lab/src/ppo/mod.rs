//! Proximal policy optimisation.
//!
//! Rollouts are played with the run-time crate's own inference, so what is trained is what ships.
//! candle computes the gradients.

mod adam;
mod loss;
mod moments;
mod rollout;

use anyhow::Result;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use stormbreak_dirb::{FEATURE_COUNT, Layer, Model, Network};
use stormbreak_measure::statistics::mean;
use stormbreak_scenario::random::Generator;

use self::adam::Adam;
use self::moments::Moments;
use self::rollout::Rollout;
use crate::environment::Environment;
use crate::settings::TrainSettings;

/// Everything that training changes. With the settings, it is enough to carry on exactly.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Learner {
    actor: Adam,
    critic: Adam,
    features: Vec<Moments>,
    edges: Moments,
    pub(crate) curve: Vec<CurvePoint>,
}

/// How one round of rollouts went.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// Steps taken so far, this round's included.
    pub steps: u64,
    /// The round's mean reward for a step.
    pub mean_reward: f64,
    /// Of the choices, summed over the heads, in nats.
    pub entropy: f64,
}

impl Learner {
    pub(crate) fn new(settings: &TrainSettings) -> Self {
        let mut random = stream(settings, 0, 0);
        let choices = settings.space.heads().iter().sum();
        Self {
            // Small last weights start every choice about equally likely.
            actor: Adam::new(random_network(settings.hidden, choices, 0.01, &mut random)),
            critic: Adam::new(random_network(settings.hidden, 1, 1.0, &mut random)),
            features: vec![Moments::default(); FEATURE_COUNT],
            edges: Moments::default(),
            curve: Vec::new(),
        }
    }

    /// Checks a learner that was read from a file against the settings stored with it.
    pub(crate) fn check(&self, settings: &TrainSettings) -> Result<(), String> {
        if self.features.len() != FEATURE_COUNT {
            return Err(format!("`features` must have {FEATURE_COUNT} entries"));
        }
        self.actor
            .check_shape(FEATURE_COUNT, settings.space.heads().iter().sum())?;
        self.critic.check_shape(FEATURE_COUNT, 1)
    }

    pub(crate) fn steps(&self) -> u64 {
        self.curve.last().map_or(0, |point| point.steps)
    }

    pub(crate) fn model(&self, settings: &TrainSettings) -> Result<Model> {
        Ok(Model::new(
            settings.space,
            settings.windows,
            moments::normalisation(&self.features),
            self.actor.network.clone(),
            settings.command(),
        )?)
    }

    /// Plays one rollout in each environment, then learns from them.
    ///
    /// Every round opens new environments, seeded by its number. That is what makes the result
    /// independent of the number of cores, and of where a run was stopped and resumed.
    pub(crate) fn round<E: Environment>(
        &mut self,
        settings: &TrainSettings,
        open: impl Fn(u64) -> Result<E> + Sync,
    ) -> Result<CurvePoint> {
        let round = self.curve.len() as u64 + 1;
        let scale = moments::normalisation(&self.features);
        let (actor, critic) = (&self.actor.network, &self.critic.network);
        let play = |number: usize| {
            let mut random = stream(settings, round, number + 1);
            let environment = open(random.random())?;
            Rollout::play(environment, actor, critic, &scale, settings, &mut random)
        };
        let rollouts: Vec<Rollout> = (0..settings.environments)
            .into_par_iter()
            .map(play)
            .collect::<Result<_>>()?;

        let steps = || rollouts.iter().flat_map(|rollout| &rollout.steps);
        for step in steps() {
            self.edges.add(step.edge);
            self.features
                .iter_mut()
                .zip(step.features.0)
                .for_each(|(moments, x)| moments.add(x.into()));
        }
        let point = CurvePoint {
            steps: self.steps() + steps().count() as u64,
            mean_reward: mean(steps().map(|step| step.reward)).unwrap_or(0.0),
            entropy: mean(steps().map(|step| step.entropy.into())).unwrap_or(0.0),
        };

        let mut samples: Vec<_> = rollouts
            .iter()
            .flat_map(|rollout| rollout.samples(&self.edges, settings.gamma))
            .collect();
        rollout::standardise_advantages(&mut samples);
        let remaining = if settings.anneal {
            1.0 - self.steps() as f64 / settings.steps as f64
        } else {
            1.0
        };
        let rate = settings.learning_rate * remaining;
        let entropy = settings.entropy * remaining;
        let mut random = stream(settings, round, 0);
        for _ in 0..settings.epochs {
            samples.shuffle(&mut random);
            for batch in samples.chunks(settings.batch) {
                let gradient = loss::policy_gradient(
                    &self.actor.network,
                    batch,
                    settings.space.heads(),
                    entropy,
                )?;
                self.actor.descend(&gradient, rate);
                let gradient = loss::value_gradient(&self.critic.network, batch)?;
                self.critic.descend(&gradient, rate);
            }
        }
        self.curve.push(point);
        Ok(point)
    }
}

/// A generator of its own for each seed, round and member of the round.
fn stream(settings: &TrainSettings, round: u64, member: usize) -> Generator {
    let scrambled = |seed: u64| Generator::seed_from_u64(seed).random::<u64>();
    Generator::seed_from_u64(scrambled(scrambled(settings.seed) ^ round) ^ member as u64)
}

/// Two hidden layers, with weights in the uniform range that keeps ReLU's variance steady.
fn random_network(
    hidden: usize,
    outputs: usize,
    last_gain: f32,
    random: &mut Generator,
) -> Network {
    let shapes = [
        (FEATURE_COUNT, hidden, 1.0),
        (hidden, hidden, 1.0),
        (hidden, outputs, last_gain),
    ];
    let layer = |(inputs, outputs, gain): (usize, usize, f32)| {
        let bound = gain * (6.0 / inputs as f32).sqrt();
        let weights = (0..inputs * outputs)
            .map(|_| random.random_range(-bound..bound))
            .collect();
        Layer {
            inputs,
            outputs,
            weights,
            biases: vec![0.0; outputs],
        }
    };
    Network {
        layers: shapes.map(layer).to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use stormbreak_dirb::{ActionSpace, Features};
    use stormbreak_measure::Knobs;

    use super::*;
    use crate::environment::Transition;

    /// Shows a lamp. When it is lit the best action is (5, 8), and otherwise (35, 1).
    struct Lamp {
        lit: bool,
        random: Generator,
    }

    fn showing(lit: bool) -> Features {
        let mut features = Features::default();
        features.0[3] = f32::from(u8::from(lit));
        features
    }

    impl Environment for Lamp {
        fn reset(&mut self) -> Result<Features> {
            Ok(showing(self.lit))
        }

        fn step(&mut self, choices: &[usize]) -> Result<Transition> {
            let best = if self.lit { [1, 5] } else { [4, 1] };
            let reward = choices
                .iter()
                .zip(best)
                .filter(|(choice, best)| *choice == best)
                .count();
            self.lit = self.random.random();
            Ok(Transition {
                features: showing(self.lit),
                reward: reward as f64,
                last: true,
                moment: (0, 0),
            })
        }
    }

    fn lamp(seed: u64) -> Result<Lamp> {
        Ok(Lamp {
            lit: false,
            random: Generator::seed_from_u64(seed),
        })
    }

    fn small() -> TrainSettings {
        TrainSettings {
            environments: 2,
            rollout: 64,
            batch: 64,
            epochs: 4,
            hidden: 16,
            gamma: 0.0,
            learning_rate: 0.01,
            ..TrainSettings::default()
        }
    }

    #[test]
    fn learns_the_known_best_action_for_each_observation() {
        let settings = small();
        let mut learner = Learner::new(&settings);
        let curve: Vec<_> = (0..20)
            .map(|_| learner.round(&settings, lamp).unwrap())
            .collect();

        assert!(curve[0].mean_reward < 0.6, "guessing earns 1/3: {curve:?}");
        assert!(curve[19].mean_reward > 1.8, "the best earns 2: {curve:?}");
        let model = learner.model(&settings).unwrap();
        let start = ActionSpace::Istio.start();
        assert_eq!(model.choose(&showing(true), start), Knobs::istio(5.0, 8));
        assert_eq!(model.choose(&showing(false), start), Knobs::istio(35.0, 1));
    }
}
