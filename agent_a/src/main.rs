//! The `agent_a` binary.

use std::net::SocketAddr;
use std::process::ExitCode;

use agent_a::{AgentA, CallerArgs, Config};
use clap::{CommandFactory, Parser};
use stormbreak_caller::Addresses;
use stormbreak_scenario::Scenario;
use stormbreak_service::client::{Url, parse_http_url};
use stormbreak_service::standalone::{self, CommonArgs, HealthArgs};
use stormbreak_service::{Listener, descriptors};

/// A caller that retries. It logs each attempt, wait and call to standard output.
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Example:\n  agent_a --target http://127.0.0.1:8001/call"
)]
struct Args {
    /// Where to listen
    #[arg(long, env = "AGENT_A_ADDR", default_value = "127.0.0.1:8000")]
    #[arg(value_parser = standalone::parse_addr)]
    addr: SocketAddr,

    /// The full URL that each attempt GETs
    #[arg(
        long,
        env = "AGENT_A_TARGET",
        default_value = "http://127.0.0.1:8001/call"
    )]
    #[arg(value_name = "URL", hide_env_values = true, value_parser = parse_http_url)]
    target: Url,

    /// Take the first client's limits, and the custom modes, from this scenario: a built-in name or a file
    #[arg(long, env = "AGENT_A_SCENARIO", value_parser = standalone::parse_scenario)]
    scenario: Option<Scenario>,

    /// Where the scenario's other services are, for /services and the fault controls
    #[arg(
        long,
        env = "AGENT_A_PEERS",
        value_name = "NAME=URL",
        hide_env_values = true
    )]
    peer: Vec<String>,

    #[command(flatten)]
    health: HealthArgs,

    #[command(flatten)]
    caller: CallerArgs,

    #[command(flatten)]
    common: CommonArgs,
}

impl Args {
    fn config(&self) -> anyhow::Result<Config> {
        let scenario = self.caller.scenario(self.scenario.as_ref())?;
        let topology = scenario.topology();
        let mut addresses = Addresses::parse(&self.peer, &topology)?;
        let called = topology.hops[0].to;
        anyhow::ensure!(
            addresses.get(called).is_none(),
            "--peer: agent_a calls `{}` itself, so give its address as --target",
            topology.services[called].name
        );
        addresses.set(called, self.target.clone());
        Ok((self.caller).config(scenario, addresses, descriptors::connections(1)))
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    let config = args.config().unwrap_or_else(|error| {
        Args::command()
            .error(
                clap::error::ErrorKind::ValueValidation,
                format!("{error:#}"),
            )
            .exit()
    });
    standalone::main(
        args.health,
        stormbreak_service::Probe::Healthz(args.addr),
        |log| {
            let listener = Listener::bind(args.addr)?;
            let agent = AgentA::start(listener, config, &args.common.guard(), log)?;
            Ok(agent.stop(args.common.shutdown_grace))
        },
    )
}
