//! `stormbreak dirb train`.

use std::path::PathBuf;
use std::time::Duration;

use stormbreak::unstable::duration;
use stormbreak_dirb::Windows;
use stormbreak_dirb_lab::TrainSettings;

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
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "TrainSettings"])]
    #[arg(conflicts_with_all = ["decision", "observation", "delta"])]
    resume: Option<PathBuf>,

    /// Decisions to learn from in all, rounded up to whole rounds [default: 1000000]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,

    #[command(flatten)]
    chosen: TrainSettings,

    /// The time between decisions [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    decision: Option<Duration>,

    /// How far back the features look [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    observation: Option<Duration>,

    /// The length of the two spans that a trend compares [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    delta: Option<Duration>,
}

impl Args {
    fn settings(&self) -> anyhow::Result<TrainSettings> {
        let usual = TrainSettings::default();
        Ok(TrainSettings {
            steps: self.steps.unwrap_or(usual.steps),
            windows: Windows::new(
                self.decision.unwrap_or(usual.windows.decision()),
                self.observation.unwrap_or(usual.windows.observation()),
                self.delta.unwrap_or(usual.windows.delta()),
            )?,
            ..self.chosen.clone()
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
