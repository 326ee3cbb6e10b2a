//! `stormbreak import`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use stormbreak_interop::import::{Bin, Imported, Options, import};
use stormbreak_report::fit::{self, Recorded};
use stormbreak_report::folder::file_name;
use stormbreak_scenario::{ModeEntry, OWN_POLICY_LANE};

use crate::console;
use crate::exit::bad_input;
use crate::own_policies::{OwnPolicies, PolicyArgs};
use crate::publish::open_folder;

/// Make a scenario from access logs, a table or a Prometheus query
///
/// It reads Envoy's access log as text or JSON, nginx's combined log, a CSV of arrivals or of rates,
/// and the JSON of a range query. The scenario goes to standard output, with each guess marked.
/// Given the --policy that the callers ran, it has that file's attempts, waits and timeouts.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak import access.log --workers 16 --queue 1000 > incident.yaml
  stormbreak import access.log --policy mesh.yaml --out results
  stormbreak import requests.csv --values counts --from 2026-03-01T12:00:00Z --to 2026-03-01T13:00:00Z")]
pub(crate) struct Args {
    /// Files that together are one service's record; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: Options,

    /// Also simulate it, under any --policy, and draw the observed curves over the simulated ones in
    /// DIR/import/NAME/
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    policies: PolicyArgs,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let policies = OwnPolicies::load(&args.policies)?;
    args.out.as_deref().map(open_folder).transpose()?;
    let mut options = args.options.clone();
    options.deployed = policies.for_every_hop()?;
    let imported = import(&args.files, &options).map_err(bad_input)?;
    (imported.notes.iter()).for_each(|note| console::note(format_args!("warning: {note}")));
    let mine = policies.mode(&imported.scenario)?;
    console::print(&imported.yaml)?;
    (args.out.as_ref()).map_or(Ok(()), |out| draw(&imported, mine.as_ref(), out))
}

fn draw(imported: &Imported, mine: Option<&ModeEntry>, out: &Path) -> anyhow::Result<()> {
    let Imported {
        scenario, observed, ..
    } = imported;
    let name = mine.map_or(&*scenario.modes[0].name, |_| OWN_POLICY_LANE);
    let lanes = scenario.lanes(&[name.to_owned()], mine)?;
    let simulated = stormbreak_sim::compare(scenario, &lanes, 1, 1).map_err(bad_input);
    let simulated = simulated.context("the scenario is printed, but cannot be simulated")?;
    let counts = |count: fn(&Bin) -> f64| observed.bins.iter().map(count).collect::<Vec<_>>();
    let recorded = Recorded {
        width: observed.width,
        calls: counts(|bin| bin.calls),
        requests: counts(|bin| bin.requests),
        goodput: observed.has_outcomes().then(|| counts(|bin| bin.goodput)),
    };
    let mut folder = open_folder(&out.join("import").join(file_name(&scenario.name)))?;
    fit::write(
        &recorded,
        &simulated,
        &imported.yaml,
        &imported.notes,
        &mut folder,
    )?;
    console::note(format_args!(
        "The fit: {}",
        folder.commit()?.join("report.html").display()
    ));
    Ok(())
}
