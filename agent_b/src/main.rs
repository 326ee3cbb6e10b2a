//! The `agent_b` binary.

use std::net::SocketAddr;
use std::process::ExitCode;

use agent_b::{AgentB, BackendArgs};
use clap::Parser;
use stormbreak_scenario::Scenario;
use stormbreak_service::Listener;
use stormbreak_service::standalone::{self, CommonArgs, HealthArgs};

/// A backend that fails on purpose. It logs each request to standard output.
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Example:\n  agent_b --failure-rate 30% --outage 10s..20s"
)]
struct Args {
    /// Where to listen
    #[arg(long, env = "AGENT_B_ADDR", default_value = "127.0.0.1:8001")]
    #[arg(value_parser = standalone::parse_addr)]
    addr: SocketAddr,

    /// Take the backend and its faults from this scenario: a built-in name or a file
    #[arg(long, env = "AGENT_B_SCENARIO", value_parser = standalone::parse_scenario)]
    scenario: Option<Scenario>,

    #[command(flatten)]
    health: HealthArgs,

    #[command(flatten)]
    backend: BackendArgs,

    #[command(flatten)]
    common: CommonArgs,
}

fn main() -> ExitCode {
    let args = Args::parse();
    standalone::main(args.health, args.addr, |log| {
        let config = args.backend.config(args.scenario.as_ref());
        let listener = Listener::bind(args.addr)?;
        let agent = AgentB::standalone(listener, config, &args.common.guard(), log);
        Ok(agent.stop(args.common.shutdown_grace))
    })
}
