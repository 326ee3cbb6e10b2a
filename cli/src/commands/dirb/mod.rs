//! `stormbreak dirb`.

mod args;
mod control;
mod eval;
mod explain;
mod train;

/// Train, judge and run DIRB, a learned controller that retunes an Istio retry budget
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak dirb eval                             Set the shipped model beside static budgets
  stormbreak dirb control http://127.0.0.1:8000    Steer a running agent_a")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Train(train::Args),
    Eval(eval::Args),
    Explain(explain::Args),
    Control(control::Args),
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    match &args.command {
        Command::Train(args) => train::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Control(args) => control::run(args),
    }
}
