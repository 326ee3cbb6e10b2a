//! `stormbreak dirb control`.

use std::num::NonZeroU64;

use anyhow::{anyhow, bail};
use stormbreak_dirb_lab::control::{Agent, Control, Envoy, Round, Target, istio_patch};
use stormbreak_scenario::NamedMode;

use super::args::ModelArg;
use crate::console;
use crate::exit::bad_input;

/// Steer the retry budget of a running agent_a or Envoy
///
/// With stale or missing telemetry, and when it is interrupted, it sets percent 20 and minimum 3.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  stormbreak dirb control http://127.0.0.1:8000
  stormbreak dirb control http://127.0.0.1:8000 --dry-run --istio
  stormbreak dirb control --envoy http://127.0.0.1:9901 --cluster payments")]
pub(super) struct Args {
    /// The address of agent_a
    #[arg(required_unless_present = "envoy")]
    url: Option<String>,

    /// Steer the Envoy with this admin address instead
    #[arg(long, value_name = "ADMIN_URL", requires = "cluster", conflicts_with_all = ["url", "mode"])]
    envoy: Option<String>,

    /// The cluster of that Envoy whose budget to steer
    #[arg(long, value_name = "NAME", requires = "envoy")]
    cluster: Option<String>,

    /// The mode whose budget to steer
    #[arg(long, value_name = "M", default_value = "istio-budget")]
    mode: NamedMode,

    #[command(flatten)]
    model: ModelArg,

    /// The token that agent_a wants for changing settings
    #[arg(
        long,
        value_name = "TOKEN",
        env = "ADMIN_TOKEN",
        hide_env_values = true
    )]
    admin_token: Option<String>,

    /// Stop after this many decisions, and leave the last in force
    #[arg(long, value_name = "N")]
    decisions: Option<NonZeroU64>,

    /// Decide, but change nothing
    #[arg(long)]
    dry_run: bool,

    /// Print each decision as a merge patch for an Istio DestinationRule, one to a line
    #[arg(long, conflicts_with = "json")]
    istio: bool,

    /// Print each decision as one line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let model = args.model.load()?;
    if (args.istio || args.envoy.is_some()) && istio_patch(model.space().start()).is_none() {
        return Err(bad_input(anyhow!(
            "{} needs a model of the action space istio, not {}",
            if args.istio { "--istio" } else { "--envoy" },
            model.space()
        )));
    }
    if args.mode == NamedMode::Dirb && !args.dry_run {
        return Err(bad_input(anyhow!(
            "the mode dirb has a controller of its own; steer istio-budget, or add --dry-run"
        )));
    }
    let target = match args.envoy.as_ref().zip(args.cluster.as_ref()) {
        Some((admin, cluster)) => Envoy::new(admin, cluster).map(Target::Envoy),
        None => {
            let url = args.url.as_deref().unwrap_or_default();
            Agent::new(url, &args.mode.to_string(), args.admin_token.as_deref()).map(Target::Agent)
        }
    };
    let target = target.map_err(bad_input)?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let last = runtime.block_on(async {
        let mut control = Control::new(target, model, args.dry_run);
        tokio::select! {
            biased;
            () = stormbreak_service::standalone::stop_signal()? => show(args, control.hand_back().await?),
            last = steer(args, &mut control) => last,
        }
    })?;
    if last.problem.is_some() {
        bail!("the last exchange failed");
    }
    Ok(())
}

async fn steer(args: &Args, control: &mut Control) -> anyhow::Result<Round> {
    let mut last = show(args, control.next().await?)?;
    for _ in 1..args.decisions.map_or(u64::MAX, NonZeroU64::get) {
        last = show(args, control.next().await?)?;
    }
    Ok(last)
}

fn show(args: &Args, round: Round) -> anyhow::Result<Round> {
    match istio_patch(round.decision.budget) {
        Some(patch) if args.istio => {
            console::note(&round);
            console::print(patch)?;
        }
        _ if args.json => console::print(serde_json::to_string(&round)?)?,
        _ => console::print(&round)?,
    }
    Ok(round)
}
