//! `stormbreak scenarios`.

use stormbreak_report::table::Table;
use stormbreak_scenario::{builtin, builtin_names, builtin_text};

use crate::console;

/// List the built-in scenarios, or print one to edit
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak scenarios
  stormbreak scenarios metastable > mine.yaml")]
pub(crate) struct Args {
    /// Print this scenario's YAML
    #[arg(value_name = "NAME")]
    name: Option<String>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    if let Some(name) = &args.name {
        return console::print(builtin_text(name)?);
    }
    let mut table = Table::new(["scenario", "about"]).name_columns(2);
    for name in builtin_names() {
        table.row([name, &builtin(name)?.about]);
    }
    console::print(table)
}
