//! `stormbreak stability`.

use std::path::PathBuf;

use stormbreak_stability::model::{Analysis, Parameters, State, System};
use stormbreak_stability::scenario::Assessment;

use crate::args::{ComparisonArgs, Plan};
use crate::exit::bad_input;
use crate::publish::{Answer, Publisher, open_folder};

const FILE: &str = "stability.json";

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
    common: ComparisonArgs,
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
    #[command(flatten)]
    parameters: Parameters,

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
    let system = System::new(args.parameters).map_err(bad_input)?;
    let folder = open_folder(&args.out.join("stability").join("model"))?;
    let analysis = Analysis::of(&system, args.from);
    let answer = Answer {
        text: &analysis,
        json: &serde_json::to_value(&analysis)?,
        file: FILE,
        pictures: vec![("plane.png".to_owned(), analysis.picture())],
    };
    let publisher = Publisher::new(args.json, &[]);
    let path = publisher.answer(answer, folder)?;
    publisher.note(format_args!("\nResults: {}\n\n", path.display()));
    Ok(())
}

fn run_scenarios(args: &Args) -> anyhow::Result<()> {
    let (plans, seed) = (args.common.plans(&args.scenarios)?, args.common.seed);
    let mut publisher = Publisher::new(args.common.json, &args.common.require.requirements);
    let folders = publisher.prepare_with(&plans, &args.common.out.join("stability"), |plan| {
        let blank = Assessment::blank(&plan.scenario, &plan.lanes, seed).map_err(bad_input)?;
        Ok(serde_json::to_value(blank)?)
    })?;
    for (Plan { scenario, lanes }, folder) in plans.iter().zip(folders) {
        let assessment = Assessment::of(scenario, lanes, seed).map_err(bad_input)?;
        let json = serde_json::to_value(&assessment)?;
        let map = assessment.picture().map(|map| ("map.png".to_owned(), map));
        let answer = Answer {
            text: &assessment,
            json: &json,
            file: FILE,
            pictures: map.into_iter().collect(),
        };
        let path = publisher.answer(answer, folder)?;
        publisher.note(format_args!("\nResults: {}\n\n", path.display()));
        publisher.judge(&scenario.name, &json)?;
    }
    publisher.finish()
}
