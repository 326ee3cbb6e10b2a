//! A training run and its folder.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use stormbreak_measure::statistics::mean;
use stormbreak_report::chart::{Axis, Figure, Panel, color};
use stormbreak_report::folder::Folder;
use stormbreak_scenario::version::CHECKPOINT;

use crate::environment::Incidents;
use crate::model_file::{MODEL_FILE, read_text};
pub use crate::ppo::CurvePoint;
use crate::ppo::Learner;
use crate::reward::Reward;
use crate::settings::TrainSettings;

const CHECKPOINT_FILE: &str = "checkpoint.json";
/// The most work that is lost when a run is stopped.
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(15);
/// The learning curve's smooth line has about this many points.
const SMOOTH_POINTS: usize = 40;

/// A training run, new or resumed.
#[derive(Debug)]
pub struct Training {
    folder: PathBuf,
    state: Checkpoint,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Checkpoint {
    version: u32,
    settings: TrainSettings,
    learner: Learner,
}

impl Training {
    /// A new run that will write to `folder`, which must not hold another.
    pub fn start(settings: TrainSettings, folder: &Path) -> Result<Self> {
        settings.check()?;
        ensure!(
            [CHECKPOINT_FILE, MODEL_FILE]
                .iter()
                .all(|file| !folder.join(file).exists()),
            "{} already holds a training run: carry it on with --resume, or choose another --out",
            folder.display()
        );
        let state = Checkpoint {
            version: CHECKPOINT.newest,
            learner: Learner::new(&settings),
            settings,
        };
        Ok(Self {
            folder: folder.to_owned(),
            state,
        })
    }

    /// The run in `folder`, from its last checkpoint. `steps` replaces its goal.
    pub fn resume(folder: &Path, steps: Option<u64>) -> Result<Self> {
        let file = folder.join(CHECKPOINT_FILE);
        let state = read_text(&file).and_then(|text| Checkpoint::from_json(&text));
        let mut state = state.with_context(|| format!("cannot resume from {}", file.display()))?;
        if let Some(steps) = steps.filter(|steps| *steps != state.settings.steps) {
            ensure!(
                !state.settings.anneal,
                "--steps cannot change in a run with --anneal, whose schedule ends there"
            );
            let taken = state.learner.steps();
            ensure!(
                steps >= taken,
                "--steps is {steps}, but the run has already taken {taken}"
            );
            state.settings.steps = steps;
            state.settings.check()?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            state,
        })
    }

    /// The steps taken so far, and the goal.
    pub fn steps(&self) -> (u64, u64) {
        (self.state.learner.steps(), self.state.settings.steps)
    }

    /// Trains in whole rounds until the goal is reached, and gives the model's path.
    pub fn run(mut self, mut report: impl FnMut(CurvePoint)) -> Result<PathBuf> {
        let mut saved: Option<Instant> = None;
        while self.state.learner.steps() < self.state.settings.steps {
            let Checkpoint {
                settings, learner, ..
            } = &mut self.state;
            report(learner.round(settings, |seed| Incidents::new(settings, seed))?);
            if saved.is_none_or(|at| at.elapsed() >= BETWEEN_CHECKPOINTS) {
                self.save()?;
                saved = Some(Instant::now());
            }
        }
        self.save()?;
        Ok(self.folder.join(MODEL_FILE))
    }

    fn save(&self) -> Result<()> {
        let Checkpoint {
            settings, learner, ..
        } = &self.state;
        let model = learner
            .model(settings)
            .context("training diverged; try a lower --learning-rate")?;
        let described = serde_json::json!({"version": CHECKPOINT.newest, "command": settings.command(), "settings": settings});
        let mut curve = String::from("steps,mean_reward,entropy\n");
        for point in &learner.curve {
            let (steps, reward, entropy) = (point.steps, point.mean_reward, point.entropy);
            writeln!(curve, "{steps},{reward:.6},{entropy:.4}")?;
        }

        let mut folder = Folder::open(&self.folder)?;
        folder.write(MODEL_FILE, model.to_json()?)?;
        folder.write("settings.json", format!("{described:#}\n"))?;
        folder.write("curve.csv", curve)?;
        folder.write("curve.png", curve_figure(&learner.curve, settings).png()?)?;
        folder.write(CHECKPOINT_FILE, serde_json::to_string(&self.state)? + "\n")?;
        folder.commit()?;
        Ok(())
    }
}

impl Checkpoint {
    fn from_json(text: &str) -> Result<Self> {
        let checkpoint: Self = CHECKPOINT.read(text.as_bytes())?;
        checkpoint.settings.check()?;
        checkpoint
            .learner
            .check(&checkpoint.settings)
            .map_err(|cause| anyhow!("damaged checkpoint: {cause}"))?;
        Ok(checkpoint)
    }
}

fn curve_figure(curve: &[CurvePoint], settings: &TrainSettings) -> Figure {
    let steps = || Axis::new("steps taken");
    let by_round = |figure: fn(&CurvePoint) -> f64| {
        (curve.iter()).map(move |point| (point.steps as f64, figure(point)))
    };
    let rewards = by_round(|point| point.mean_reward);
    let smooth = curve
        .chunks(curve.len().div_ceil(SMOOTH_POINTS).max(1))
        .filter_map(|points| {
            let steps = mean(points.iter().map(|point| point.steps as f64))?;
            Some((steps, mean(points.iter().map(|point| point.mean_reward))?))
        });
    let mut reward = Panel::new("Reward", steps(), Axis::new("mean reward for a step"))
        .line("each round", color::SKY, rewards)
        .line("mean of nearby rounds", color::BLUE, smooth);
    if settings.reward == Reward::Calls {
        let par = by_round(|_| 0.0);
        reward = reward
            .note("about the share of calls gained over the rule")
            .dashed("the rule", color::INK, par);
    }
    let nats = Axis::new("entropy of the choices, nats");
    let entropies = by_round(|point| point.entropy);
    let entropy = Panel::new("Exploration", steps(), nats).line("", color::PURPLE, entropies);
    Figure::new("Learning curve")
        .subtitle("Every round meets new random incidents. Actions are sampled here, so the reward includes the cost of exploring.")
        .panels([reward, entropy])
        .footnote(settings.command())
}

#[cfg(test)]
mod tests {
    use stormbreak_dirb::ActionSpace;

    use super::*;
    use crate::load_model;

    const SAMPLE: &str = include_str!("../tests/samples/checkpoint-v1.json");

    fn tiny(steps: u64) -> TrainSettings {
        TrainSettings {
            steps,
            environments: 1,
            rollout: 32,
            batch: 8,
            epochs: 1,
            hidden: 2,
            ..TrainSettings::default()
        }
    }

    fn train(settings: TrainSettings, folder: &Path) -> PathBuf {
        Training::start(settings, folder)
            .unwrap()
            .run(|_| ())
            .unwrap()
    }

    #[test]
    fn a_resumed_run_ends_with_the_same_bytes_as_an_unbroken_one() {
        let (whole, halves) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let read = |path: PathBuf| std::fs::read(path).unwrap();
        let halfway = load_model(Some(&train(tiny(32), halves.path()))).unwrap();
        let resumed = Training::resume(halves.path(), Some(64))
            .unwrap()
            .run(|_| ())
            .unwrap();
        assert_ne!(
            load_model(Some(&resumed)).unwrap().network(),
            halfway.network()
        );
        assert!(read(resumed) == read(train(tiny(64), whole.path())));

        let overwriting = Training::start(tiny(32), whole.path()).unwrap_err();
        assert!(overwriting.to_string().contains("--resume"));
    }

    #[test]
    fn every_action_space_trains_under_the_published_reward() {
        for space in ActionSpace::ALL {
            let folder = tempfile::tempdir().unwrap();
            train(
                TrainSettings {
                    space,
                    reward: Reward::Published,
                    ..tiny(32)
                },
                folder.path(),
            );
            assert_eq!(load_model(Some(folder.path())).unwrap().space(), space);
        }
    }

    #[test]
    fn a_version_1_checkpoint_opens_whole_and_a_wrong_one_is_refused() {
        for sample in [
            SAMPLE,
            include_str!("../tests/samples/checkpoint-0.1.0.json"),
        ] {
            let checkpoint = Checkpoint::from_json(sample).unwrap();
            assert_eq!(serde_json::to_string(&checkpoint).unwrap(), sample.trim());
        }
        for (from, to, cause) in [
            (r#""version":1"#, r#""version":2"#, "format version 2"),
            (
                r#""space":"istio""#,
                r#""space":"bucket""#,
                "damaged checkpoint",
            ),
            (r#""batch":8"#, r#""batch":0"#, "--batch"),
        ] {
            let error = Checkpoint::from_json(&SAMPLE.replace(from, to)).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
