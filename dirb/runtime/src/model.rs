//! A trained model and its file.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use stormbreak_measure::Knobs;
use stormbreak_scenario::version::{MODEL, ReadError};

use crate::features::{FEATURE_COUNT, FEATURE_NAMES, Features};
use crate::network::Network;
use crate::space::ActionSpace;
use crate::windows::Windows;

const FORMAT: &str = "stormbreak-dirb-model";
/// Inputs are cut off this many deviations from their mean, where training has seen little.
const CLIP: f32 = 5.0;

/// What puts the features on a common scale: their mean and deviation during training.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Normalisation {
    /// Each feature's mean.
    pub mean: Vec<f32>,
    /// Each feature's standard deviation.
    pub deviation: Vec<f32>,
}

impl Normalisation {
    /// The network's input for these features.
    pub fn apply(&self, features: &[f32]) -> Vec<f32> {
        let scales = self.mean.iter().zip(&self.deviation);
        let scaled = features
            .iter()
            .zip(scales)
            .map(|(x, (mean, deviation))| (x - mean) / deviation);
        scaled.map(|z| z.clamp(-CLIP, CLIP)).collect()
    }
}

/// A policy network with all that is needed to run it. Its shapes have been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Model(Contents);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    format: String,
    version: u32,
    command: String,
    space: ActionSpace,
    windows: Windows,
    features: Vec<String>,
    heads: Vec<usize>,
    checksum: String,
    normalisation: Normalisation,
    layers: Network,
}

/// Why a model file was refused.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// It is damaged, or of a later release.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// It is JSON of some other kind.
    #[error("not a DIRB model: `format` is not \"{FORMAT}\"")]
    NotAModel,
    /// Its parts do not fit each other or this build's features.
    #[error("wrong shape in model file: {0}")]
    Shape(String),
    /// A number has changed since it was written.
    #[error("damaged model file: the numbers do not match its `checksum`")]
    Checksum,
}

impl Model {
    /// Puts a model together. `command` is the command line that trained it.
    pub fn new(
        space: ActionSpace,
        windows: Windows,
        normalisation: Normalisation,
        network: Network,
        command: String,
    ) -> Result<Self, ModelError> {
        Self::checked(Contents {
            format: FORMAT.to_owned(),
            version: MODEL.newest,
            command,
            space,
            windows,
            features: FEATURE_NAMES.map(str::to_owned).to_vec(),
            heads: space.heads().to_vec(),
            checksum: checksum(&normalisation, &network),
            normalisation,
            layers: network,
        })
    }

    /// The model behind the mode `dirb`.
    pub fn shipped() -> Arc<Self> {
        static SHIPPED: LazyLock<Arc<Model>> = LazyLock::new(|| {
            let model = Model::from_json(include_str!("../models/dirb.json"));
            Arc::new(model.expect("a test opens the embedded model"))
        });
        Arc::clone(&SHIPPED)
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self, ModelError> {
        let json = serde_json::from_str::<serde_json::Value>(text);
        if json.is_ok_and(|json| json["format"] != FORMAT) {
            return Err(ModelError::NotAModel);
        }
        Self::checked(MODEL.read(text.as_bytes())?)
    }

    /// The text of this model's file.
    pub fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.0).map(|json| json + "\n")
    }

    fn checked(contents: Contents) -> Result<Self, ModelError> {
        contents.check_shape().map_err(ModelError::Shape)?;
        if contents.checksum != checksum(&contents.normalisation, &contents.layers) {
            return Err(ModelError::Checksum);
        }
        Ok(Self(contents))
    }

    /// The budget that the model rates highest, given what it sees and the budget in force.
    pub fn choose(&self, features: &Features, current: Knobs) -> Knobs {
        let scores = self
            .0
            .layers
            .forward(&self.0.normalisation.apply(&features.0));
        let mut rest = scores.as_slice();
        let best_of_head = |&size: &usize| {
            let (head, after) = rest.split_at(size);
            rest = after;
            (0..size)
                .max_by(|&a, &b| head[a].total_cmp(&head[b]))
                .unwrap_or(0)
        };
        let choices: Vec<usize> = self.0.heads.iter().map(best_of_head).collect();
        self.0.space.knobs(&choices, current)
    }

    /// What it controls.
    pub fn space(&self) -> ActionSpace {
        self.0.space
    }

    /// The windows that it was trained with.
    pub fn windows(&self) -> Windows {
        self.0.windows
    }

    /// The scale of its inputs.
    pub fn normalisation(&self) -> &Normalisation {
        &self.0.normalisation
    }

    /// Its weights.
    pub fn network(&self) -> &Network {
        &self.0.layers
    }

    /// The command line that trained it.
    pub fn command(&self) -> &str {
        &self.0.command
    }
}

impl Contents {
    fn check_shape(&self) -> Result<(), String> {
        if self.features != FEATURE_NAMES {
            return Err(format!("`features` must be {}", FEATURE_NAMES.join(", ")));
        }
        let heads = self.space.heads();
        if self.heads != heads {
            return Err(format!(
                "`heads` must be {heads:?} for the action space {}",
                self.space
            ));
        }
        let Normalisation { mean, deviation } = &self.normalisation;
        if mean.len() != FEATURE_COUNT || deviation.len() != FEATURE_COUNT {
            return Err(format!(
                "`normalisation` must hold {FEATURE_COUNT} means and deviations"
            ));
        }
        let mut numbers = mean.iter().chain(deviation).chain(self.layers.parameters());
        if !numbers.all(|x| x.is_finite()) || deviation.iter().any(|x| *x <= 0.0) {
            return Err("every number must be finite, and every deviation above 0".to_owned());
        }
        self.layers.check_shape(FEATURE_COUNT, heads.iter().sum())
    }
}

/// 64-bit FNV-1a over the numbers' little-endian bytes, so reformatting the JSON is harmless.
fn checksum(normalisation: &Normalisation, network: &Network) -> String {
    let numbers = normalisation
        .mean
        .iter()
        .chain(&normalisation.deviation)
        .chain(network.parameters());
    let hash = numbers
        .flat_map(|x| x.to_le_bytes())
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
    format!("{hash:016x}")
}
