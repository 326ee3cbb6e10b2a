//! `stormbreak dirb train`.

use std::path::PathBuf;
use std::time::Duration;

use stormbreak::unstable::duration;
use stormbreak_dirb::{ActionSpace, Windows};
use stormbreak_dirb_lab::{Reward, TrainSettings};

use crate::exit::bad_input;

/// Train a model with PPO on random simulated incidents (needs the feature `train`)
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  cargo run --release --features train -- dirb train --steps 100000 --out runs/mine
  cargo run --release --features train -- dirb train --resume runs/mine --steps 200000")]
pub(super) struct Args {
    /// The folder for the model, settings, learning curve and checkpoint
    #[arg(long, value_name = "DIR", default_value = "runs/dirb")]
    out: PathBuf,

    /// Carry on the run in this folder, with the settings that it has
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "Choices"])]
    resume: Option<PathBuf>,

    /// Decisions to learn from in all, rounded up to whole rounds [default: 1000000]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,

    #[command(flatten)]
    choices: Choices,
}

#[derive(Debug, clap::Args)]
struct Choices {
    /// The seed of the weights, the incidents and the exploration
    #[arg(long, value_name = "N", default_value_t = usual().seed)]
    seed: u64,

    /// What the model sets: istio, bucket, bucket-steps or bucket-earn
    #[arg(long, value_name = "NAME", default_value_t = usual().space)]
    space: ActionSpace,

    /// What it is rewarded for: calls or published
    #[arg(long, value_name = "NAME", default_value_t = usual().reward)]
    reward: Reward,

    /// The time between decisions [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    decision: Option<Duration>,

    /// How far back the features look [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    observation: Option<Duration>,

    /// The length of the two spans that a trend compares [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    delta: Option<Duration>,

    /// Simulations played side by side in each round
    #[arg(long, value_name = "N", default_value_t = usual().environments)]
    environments: usize,

    /// Decisions in each of them
    #[arg(long, value_name = "N", default_value_t = usual().rollout)]
    rollout: usize,

    /// Decisions in one gradient step
    #[arg(long, value_name = "N", default_value_t = usual().batch)]
    batch: usize,

    /// Passes over each round's decisions
    #[arg(long, value_name = "N", default_value_t = usual().epochs)]
    epochs: usize,

    /// Units in each of the two hidden layers
    #[arg(long, value_name = "N", default_value_t = usual().hidden)]
    hidden: usize,

    /// The optimiser's step size
    #[arg(long, value_name = "X", default_value_t = usual().learning_rate)]
    learning_rate: f64,

    /// The weight of the bonus for exploring
    #[arg(long, value_name = "X", default_value_t = usual().entropy)]
    entropy: f64,

    /// What a reward keeps of its worth for each step that it lies ahead
    #[arg(long, value_name = "X", default_value_t = usual().gamma)]
    gamma: f64,

    /// Lower the learning rate and the entropy bonus to zero over the run
    #[arg(long)]
    anneal: bool,
}

fn usual() -> TrainSettings {
    TrainSettings::default()
}

impl Args {
    fn settings(&self) -> anyhow::Result<TrainSettings> {
        let (chosen, usual) = (&self.choices, usual());
        Ok(TrainSettings {
            seed: chosen.seed,
            steps: self.steps.unwrap_or(usual.steps),
            space: chosen.space,
            reward: chosen.reward,
            windows: Windows::new(
                chosen.decision.unwrap_or(usual.windows.decision()),
                chosen.observation.unwrap_or(usual.windows.observation()),
                chosen.delta.unwrap_or(usual.windows.delta()),
            )?,
            environments: chosen.environments,
            rollout: chosen.rollout,
            batch: chosen.batch,
            epochs: chosen.epochs,
            hidden: chosen.hidden,
            learning_rate: chosen.learning_rate,
            entropy: chosen.entropy,
            gamma: chosen.gamma,
            anneal: chosen.anneal,
        })
    }
}

#[cfg(not(feature = "train"))]
pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    args.settings()
        .and_then(|settings| settings.check())
        .map_err(bad_input)?;
    Err(bad_input(anyhow::anyhow!(
        "this build has no trainer. In a checkout, use `cargo run --release --features train -- \
         dirb train`, or install with `cargo install --path cli --features train`"
    )))
}

#[cfg(feature = "train")]
pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    use indicatif::{ProgressBar, ProgressStyle};
    use stormbreak_dirb_lab::training::Training;

    use crate::console;

    let training = match &args.resume {
        Some(folder) => Training::resume(folder, args.steps),
        None => args
            .settings()
            .and_then(|settings| Training::start(settings, &args.out)),
    };
    let training = training.map_err(bad_input)?;
    crate::publish::open_folder(args.resume.as_ref().unwrap_or(&args.out))?;

    let (taken, goal) = training.steps();
    let style = ProgressStyle::with_template(
        "{wide_bar} {human_pos}/{human_len} steps, {msg}, {eta} left",
    )?;
    let bar = ProgressBar::new(goal)
        .with_style(style)
        .with_position(taken);
    let twentieths = |steps: u64| steps * 20 / goal;
    let model = training.run(|progress| {
        let reward = format!("mean reward {:+.4}", progress.mean_reward);
        // Where no bar can be drawn, as in a log, a line now and then takes its place.
        if bar.is_hidden() && twentieths(progress.steps) > twentieths(bar.position()) {
            console::note(format_args!("{} of {goal} steps, {reward}", progress.steps));
        }
        bar.set_position(progress.steps);
        bar.set_message(reward);
    });
    bar.finish_and_clear();
    console::note(format_args!(
        "Done in {:.0?}. The model is {}",
        bar.elapsed(),
        model?.display()
    ));
    Ok(())
}
