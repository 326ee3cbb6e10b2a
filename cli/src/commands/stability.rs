//! `stormbreak stability`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;
use stormbreak_report::chart::Figure;
use stormbreak_report::folder::{Folder, file_name};
use stormbreak_stability::model::{Analysis, Parameters, State, System};
use stormbreak_stability::scenario::Assessment;

use crate::args::{OutputArgs, Plan, RequireArgs, ScenarioArgs};
use crate::console;
use crate::exit::bad_input;
use crate::publish::{Publisher, open_folder};

/// Find whether a shock will heal by itself, and how much load is safe
#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(
    disable_help_subcommand = true,
    after_help = "\
Examples:
  stormbreak stability metastable --modes none,full-jitter,token-bucket
  stormbreak stability metastable --policy retry.yaml --require 'mine.safe_rate>=250'
  stormbreak stability model --retry-budget 0.5

Writes stability.json and map.png to DIR/stability/NAME/."
)]
pub(crate) struct Args {
    #[command(subcommand)]
    form: Option<Form>,

    /// Built-in scenarios by name, or scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,

    #[command(flatten)]
    scenario: ScenarioArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    require: RequireArgs,
}

#[derive(Debug, clap::Subcommand)]
enum Form {
    Model(ModelArgs),
}

/// Analyse the two-queue model, the smallest system in which retries keep an overload going
#[derive(Debug, clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  stormbreak stability model
  stormbreak stability model --queue-cap 40 --from 30,10

Writes stability.json and plane.png to DIR/stability/model/."
)]
struct ModelArgs {
    /// Requests served a round
    #[arg(long, value_name = "S", default_value_t = Parameters::default().capacity)]
    capacity: f64,

    /// Fresh requests that arrive a round
    #[arg(long, value_name = "A", default_value_t = Parameters::default().arrivals)]
    arrivals: f64,

    /// Rounds that a request waits before it is sent again
    #[arg(long, value_name = "T", default_value_t = Parameters::default().timeout)]
    timeout: f64,

    /// Send at most this many retries a round
    #[arg(long, value_name = "B")]
    retry_budget: Option<f64>,

    /// Serve fresh requests before duplicates
    #[arg(long)]
    fresh_first: bool,

    /// Hold at most this many requests in each queue
    #[arg(long, value_name = "M")]
    queue_cap: Option<f64>,

    /// Follow a shock that leaves F fresh requests and D duplicates queued [default: just past
    /// the tipping point]
    #[arg(long, value_name = "F,D", allow_hyphen_values = true)]
    from: Option<State>,

    /// The folder to write results under
    #[arg(long, value_name = "DIR", default_value = "results")]
    out: PathBuf,

    /// Print the analysis as one line of JSON, and nothing else
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    match &args.form {
        Some(Form::Model(model)) => run_model(model),
        None => run_scenarios(args),
    }
}

fn run_model(args: &ModelArgs) -> anyhow::Result<()> {
    let parameters = Parameters {
        capacity: args.capacity,
        arrivals: args.arrivals,
        timeout: args.timeout,
        retry_budget: args.retry_budget,
        fresh_first: args.fresh_first,
        queue_cap: args.queue_cap,
    };
    let system = System::new(parameters).map_err(bad_input)?;
    let folder = folder_for(&args.out, "model")?;
    let analysis = Analysis::of(&system, args.from);
    let json = serde_json::to_value(&analysis)?;
    let picture = ("plane.png", analysis.picture());
    show(args.json, &json, &analysis, Some(picture), folder)
}

fn run_scenarios(args: &Args) -> anyhow::Result<()> {
    let (plans, seed) = (args.scenario.plans(&args.scenarios)?, args.scenario.seed);
    let prepare = |Plan { scenario, lanes }: &Plan| {
        let blank = Assessment::blank(scenario, lanes, seed).map_err(bad_input)?;
        let blank = serde_json::to_value(blank)?;
        for requirement in &args.require.requirements {
            requirement.judge(&blank).context(scenario.name.clone())?;
        }
        folder_for(&args.output.out, &scenario.name)
    };
    let folders: Vec<Folder> = plans.iter().map(prepare).collect::<Result<_, _>>()?;

    let mut publisher = Publisher::new(args.output.json, &args.require);
    for (Plan { scenario, lanes }, folder) in plans.iter().zip(folders) {
        let assessment = Assessment::of(scenario, lanes, seed).map_err(bad_input)?;
        let json = serde_json::to_value(&assessment)?;
        let picture = assessment.picture().map(|figure| ("map.png", figure));
        show(args.output.json, &json, &assessment, picture, folder)?;
        publisher.judge(&scenario.name, &json)?;
    }
    publisher.finish()
}

fn folder_for(out: &Path, name: &str) -> anyhow::Result<Folder> {
    open_folder(&out.join("stability").join(file_name(name)))
}

/// Prints first, so that a full disk does not lose the answer.
fn show(
    as_json: bool,
    json: &Value,
    text: &dyn Display,
    picture: Option<(&str, Figure)>,
    mut folder: Folder,
) -> anyhow::Result<()> {
    console::print(if as_json { json } else { text })?;
    folder.write("stability.json", format!("{json:#}\n"))?;
    if let Some((name, figure)) = picture {
        folder.write(name, figure.png()?)?;
    }
    let path = folder.commit()?;
    if !as_json {
        console::note(format_args!("\nResults: {}\n\n", path.display()));
    }
    Ok(())
}
