//! The `agent_b` binary.

use std::net::SocketAddr;
use std::process::ExitCode;

use agent_b::{AgentB, BackendArgs, Config, Network, Peers, Upstream};
use clap::{CommandFactory, Parser};
use stormbreak_scenario::{NamedMode, Scenario};
use stormbreak_service::standalone::{self, CommonArgs, HealthArgs};
use stormbreak_service::{Listener, Probe, descriptors};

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

    /// Which of the scenario's services to be [default: the one that its first client calls]
    #[arg(long, env = "AGENT_B_SERVICE", value_name = "NAME")]
    service: Option<String>,

    /// Where each service that it calls is, such as db=http://127.0.0.1:8002
    #[arg(
        long,
        env = "AGENT_B_PEERS",
        value_name = "NAME=URL",
        hide_env_values = true
    )]
    peer: Vec<String>,

    /// Pass each request that meets no fault on to this service, such as http://127.0.0.1:8080
    #[arg(long, env = "AGENT_B_UPSTREAM", value_name = "URL", value_parser = Upstream::parse)]
    #[arg(hide_env_values = true, conflicts_with_all = ["service", "peer"])]
    upstream: Option<Upstream>,

    /// With --upstream, where agent_b's own routes listen [default: a free port on loopback]
    #[arg(
        long,
        env = "AGENT_B_CONTROL_ADDR",
        value_name = "ADDR",
        requires = "upstream"
    )]
    #[arg(value_parser = standalone::parse_addr)]
    control_addr: Option<SocketAddr>,

    #[command(flatten)]
    health: HealthArgs,

    #[command(flatten)]
    backend: BackendArgs,

    #[command(flatten)]
    common: CommonArgs,
}

impl Args {
    fn config(&self) -> anyhow::Result<(Config, Peers)> {
        // Compose makes an empty variable of one that is not set.
        let service = self.service.as_deref().filter(|name| !name.is_empty());
        anyhow::ensure!(
            self.scenario.is_some() || service.is_none(),
            "--service needs --scenario"
        );
        let mode = NamedMode::AGENT_DEFAULT.to_string();
        let config = match self.upstream.clone() {
            Some(upstream) => (self.backend).config_before(upstream, self.scenario.as_ref(), &mode),
            None => (self.backend).config(self.scenario.as_ref(), service, &mode),
        }?;
        let peers = Peers::parse(&self.peer, &config)?;
        Ok((config, peers))
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    let (config, peers) = args.config().unwrap_or_else(|error| {
        Args::command()
            .error(
                clap::error::ErrorKind::ValueValidation,
                format!("{error:#}"),
            )
            .exit()
    });
    let probe = match (&args.upstream, args.control_addr) {
        (Some(_), None) => Probe::Connect(args.addr),
        (_, controls) => Probe::Healthz(controls.unwrap_or(args.addr)),
    };
    standalone::main(args.health, probe, |log| {
        let bind = || {
            args.control_addr.map_or_else(
                || Ok(Listener::loopback()?),
                |it| anyhow::Ok(Listener::bind(it)?),
            )
        };
        let controls = args.upstream.is_some().then(bind).transpose()?;
        let network = Network::of_one(Listener::bind(args.addr)?, &config, peers);
        // The rest are for the requests that come in.
        let sockets = descriptors::connections(2);
        let agent = AgentB::standalone(network, config, sockets, &args.common.guard(), log)?;
        if let Some(listener) = controls {
            agent.serve_controls(listener, &args.common.guard(), log);
        }
        Ok(agent.stop(args.common.shutdown_grace))
    })
}
