//! The `stormbreak` command.

mod args;
mod commands;
mod console;
mod exit;
mod own_policies;
mod publish;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// See what retries do to a failing backend, and choose a policy that does not make it worse.
#[derive(Debug, Parser)]
#[command(name = "stormbreak", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  stormbreak compare           Compare retry modes over real HTTP
  stormbreak sim metastable    Simulate an outage that outlives its cause

Exit status: 0 done, 1 a run or a --require failed, 2 bad usage or input.";

// Each command's help is the doc comment of its `Args`.
#[derive(Debug, Subcommand)]
enum Command {
    Compare(commands::compare::Args),
    Up(Box<commands::up::Args>),
    Load(commands::load::Args),
    Sim(commands::sim::Args),
    Tune(commands::tune::Args),
    Scenarios(commands::scenarios::Args),
    Import(commands::import::Args),
    Plot(commands::plot::Args),
    Stability(commands::stability::Args),
    Dirb(commands::dirb::Args),
}

fn main() -> ExitCode {
    exit::report(match Cli::parse().command {
        Command::Compare(args) => commands::compare::run(&args),
        Command::Up(args) => commands::up::run(&args),
        Command::Load(args) => commands::load::run(&args),
        Command::Sim(args) => commands::sim::run(&args),
        Command::Tune(args) => commands::tune::run(&args),
        Command::Scenarios(args) => commands::scenarios::run(&args),
        Command::Import(args) => commands::import::run(&args),
        Command::Plot(args) => commands::plot::run(&args),
        Command::Stability(args) => commands::stability::run(&args),
        Command::Dirb(args) => commands::dirb::run(&args),
    })
}
