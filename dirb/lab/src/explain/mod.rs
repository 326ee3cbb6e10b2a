//! What a model attends to, asked in three ways: its weights, what its actions go with, and what
//! happens when a feature is taken away.

mod dependence;
mod show;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use stormbreak_dirb::{FEATURE_COUNT, FEATURE_NAMES, Features, Model};
use stormbreak_measure::statistics::mean;
use stormbreak_measure::{Frame, Knobs};
use stormbreak_scenario::Scenario;

use self::dependence::{correlation, mutual_information};
use crate::contender::Contender;
use crate::reward::Scorer;
use crate::{FreshSeeds, Reward};

const VERSION: u32 = 1;

/// What was found. Its JSON is `explain.json`, and it displays as tables.
#[derive(Debug, Serialize)]
pub struct Explanation {
    version: u32,
    seed: u64,
    runs: u64,
    /// The command that trained the model.
    model: String,
    scenarios: Vec<String>,
    reward: Reward,
    success_rate: f64,
    features: Vec<Importance>,
    phases: Vec<PhaseLinks>,
}

#[derive(Debug, Serialize)]
struct Importance {
    name: &'static str,
    /// The length of its row of first-layer weights. Inputs are normalised, so rows compare.
    weight: f64,
    /// The share of decisions that change when it is held at its training mean.
    decisions_changed: f64,
    /// What whole runs gain in success rate when it is held there.
    success_change: f64,
}

#[derive(Debug, Serialize)]
struct PhaseLinks {
    phase: Phase,
    decisions: usize,
    /// The reward, then each knob.
    targets: Vec<Links>,
}

/// How one target goes with each feature, in the features' order.
#[derive(Debug, Serialize)]
struct Links {
    target: &'static str,
    correlation: Vec<Option<f64>>,
    mutual_information_bits: Vec<f64>,
}

/// Where the step that a decision looks back on lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Before,
    During,
    /// Between two disturbances too.
    After,
}

struct Decision {
    phase: Phase,
    features: Features,
    current: Knobs,
    chosen: Knobs,
    reward: f64,
}

/// Studies the decisions that `model` makes in `scenarios`.
pub fn explain(
    model: &Arc<Model>,
    scenarios: &[Scenario],
    seeds: &FreshSeeds,
    reward: Reward,
) -> Result<Explanation> {
    scenarios.iter().try_for_each(crate::episode::check)?;
    let cases: Vec<(&Scenario, u64)> = seeds.cases(scenarios).collect();
    let per_run = cases
        .par_iter()
        .map(|&(scenario, seed)| decisions(model, scenario, seed, reward));
    let decisions: Vec<Decision> = per_run
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    ensure!(
        !decisions.is_empty(),
        "the model made no decision: a scenario needs calls for longer than {:?}",
        model.windows().decision()
    );

    let success = |model: &Arc<Model>| -> Result<f64> {
        let contender = Contender::Model(Arc::clone(model));
        let rate = |&(scenario, seed): &(&Scenario, u64)| contender.success_rate(scenario, seed);
        Ok(mean(cases.par_iter().map(rate).collect::<Result<Vec<_>>>()?).unwrap_or(0.0))
    };
    let success_rate = success(model)?;
    let importance = |feature: usize| {
        let (blind, weight) = blank(model, feature)?;
        let changed = |decision: &Decision| {
            blind.choose(&decision.features, decision.current) != decision.chosen
        };
        Ok(Importance {
            name: FEATURE_NAMES[feature],
            weight,
            decisions_changed: mean(decisions.iter().map(changed).map(f64::from)).unwrap_or(0.0),
            success_change: success(&Arc::new(blind))? - success_rate,
        })
    };
    let phases =
        [Phase::Before, Phase::During, Phase::After].map(|phase| links(model, phase, &decisions));
    Ok(Explanation {
        version: VERSION,
        seed: seeds.first(),
        runs: seeds.runs(),
        model: model.command().to_owned(),
        scenarios: scenarios
            .iter()
            .map(|scenario| scenario.name.clone())
            .collect(),
        reward,
        success_rate,
        features: (0..FEATURE_COUNT).map(importance).collect::<Result<_>>()?,
        phases: phases
            .into_iter()
            .filter(|phase| phase.decisions > 0)
            .collect(),
    })
}

fn decisions(
    model: &Arc<Model>,
    scenario: &Scenario,
    seed: u64,
    reward: Reward,
) -> Result<Vec<Decision>> {
    let (steps, ()) = Contender::Model(Arc::clone(model)).play(scenario, seed, None, ())?;
    let mut scorer = Scorer::new(reward, scenario, seed, model.windows())?;
    steps.iter().take(1).for_each(|first| scorer.begin(first));
    let frame = Frame::of(&scenario.topology());
    let decisions = steps
        .iter()
        .zip(steps.iter().skip(1))
        .filter_map(|(seen, next)| {
            let reward = scorer.score(next);
            let phase = Phase::of(&frame, seen.until - model.windows().decision(), seen.until);
            Some(Decision {
                phase,
                features: seen.features?,
                current: seen.budget?,
                chosen: next.budget?,
                reward,
            })
        });
    Ok(decisions.collect())
}

impl Phase {
    fn of(frame: &Frame, from: Duration, until: Duration) -> Self {
        let begun = || {
            frame
                .disturbances
                .iter()
                .filter(|window| window.from < until)
        };
        if begun().any(|window| window.to > from) {
            Self::During
        } else if begun().next().is_some() {
            Self::After
        } else {
            Self::Before
        }
    }
}

/// The model with one feature's first-layer weights set to zero, which is the same as holding
/// that feature at its mean, and the length of the weights that it had.
fn blank(model: &Model, feature: usize) -> Result<(Model, f64)> {
    let mut network = model.network().clone();
    let first = &mut network.layers[0];
    let row = &mut first.weights[feature * first.outputs..][..first.outputs];
    let length = row
        .iter()
        .map(|weight| f64::from(*weight).powi(2))
        .sum::<f64>()
        .sqrt();
    row.fill(0.0);
    let (space, windows) = (model.space(), model.windows());
    let scale = model.normalisation().clone();
    let blind = Model::new(space, windows, scale, network, String::new())?;
    Ok((blind, length))
}

fn links(model: &Model, phase: Phase, decisions: &[Decision]) -> PhaseLinks {
    let within: Vec<&Decision> = decisions
        .iter()
        .filter(|decision| decision.phase == phase)
        .collect();
    let column = |value: &dyn Fn(&Decision) -> f64| -> Vec<f64> {
        within.iter().map(|decision| value(decision)).collect()
    };
    let features: Vec<_> = (0..FEATURE_COUNT)
        .map(|feature| column(&|decision| decision.features.0[feature].into()))
        .collect();
    let knobs = model.space().knob_names().iter().enumerate();
    let knobs =
        knobs.map(|(knob, name)| (*name, column(&|decision| decision.chosen.values()[knob])));
    let targets = std::iter::once(("reward", column(&|decision| decision.reward))).chain(knobs);
    let link = |(target, values): (&'static str, Vec<f64>)| Links {
        target,
        correlation: features
            .iter()
            .map(|feature| correlation(feature, &values))
            .collect(),
        mutual_information_bits: features
            .iter()
            .map(|feature| mutual_information(feature, &values))
            .collect(),
    };
    PhaseLinks {
        phase,
        decisions: within.len(),
        targets: targets.map(link).collect(),
    }
}

#[cfg(test)]
mod tests {
    use stormbreak_dirb::{ActionSpace, Feature, Layer, Network, Normalisation, Windows};
    use stormbreak_scenario::builtin;

    use super::*;

    /// Picks (0, 8), or (0, 0) when over a fifth of attempts time out, and sees nothing else.
    fn watching_timeouts() -> Arc<Model> {
        let (mut weights, mut biases) = (vec![0.0; FEATURE_COUNT * 12], vec![0.0; 12]);
        (
            biases[0],
            biases[11],
            weights[Feature::TimedOut as usize * 12 + 6],
        ) = (1.0, 1.0, 5.0);
        let network = Network {
            layers: vec![Layer {
                inputs: FEATURE_COUNT,
                outputs: 12,
                weights,
                biases,
            }],
        };
        let scale = Normalisation {
            mean: vec![0.0; FEATURE_COUNT],
            deviation: vec![1.0; FEATURE_COUNT],
        };
        let (space, windows) = (ActionSpace::Istio, Windows::default());
        Arc::new(Model::new(space, windows, scale, network, String::new()).unwrap())
    }

    #[test]
    fn the_one_feature_that_a_model_uses_is_singled_out() {
        let (scenarios, seeds) = (
            [builtin("metastable").unwrap()],
            FreshSeeds::new(1, 1).unwrap(),
        );
        let found = explain(&watching_timeouts(), &scenarios, &seeds, Reward::Calls).unwrap();
        for feature in &found.features {
            let effects = (
                feature.weight,
                feature.decisions_changed > 0.0,
                feature.success_change != 0.0,
            );
            let expected = if feature.name == "timed_out" {
                (5.0, true, true)
            } else {
                (0.0, false, false)
            };
            assert_eq!(effects, expected, "{}", feature.name);
        }
        let counts: Vec<_> = found
            .phases
            .iter()
            .map(|phase| (phase.phase, phase.decisions))
            .collect();
        assert_eq!(
            counts,
            [(Phase::Before, 2), (Phase::During, 2), (Phase::After, 7)]
        );
        let minimum = &found.phases[2].targets[2];
        assert!(minimum.correlation[Feature::TimedOut as usize].unwrap() < -0.8);
    }
}
