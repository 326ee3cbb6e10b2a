//! Both agents in one process, with one log on standard output.

use std::net::SocketAddr;

use agent_a::{AgentA, CallerArgs};
use agent_b::{AgentB, BackendArgs, Network};
use stormbreak_scenario::Scenario;
use stormbreak_service::Listener;
use stormbreak_service::standalone::{self, CommonArgs};

use crate::sockets::Shares;

/// The flags of the pair.
#[derive(Clone, Debug, clap::Args)]
pub struct Pair {
    /// Where agent_a listens
    #[arg(
        long,
        env = "AGENT_A_ADDR",
        value_name = "ADDR",
        default_value = "127.0.0.1:8000"
    )]
    #[arg(value_parser = standalone::parse_addr)]
    a_addr: SocketAddr,

    /// Where agent_b listens, as the service that agent_a calls
    #[arg(
        long,
        env = "AGENT_B_ADDR",
        value_name = "ADDR",
        default_value = "127.0.0.1:8001"
    )]
    #[arg(value_parser = standalone::parse_addr)]
    b_addr: SocketAddr,

    /// Take the services, faults, limits and modes from this scenario: a built-in name or a file
    #[arg(long, value_parser = standalone::parse_scenario)]
    scenario: Option<Scenario>,

    #[command(flatten)]
    caller: CallerArgs,

    #[command(flatten)]
    backend: BackendArgs,

    #[command(flatten)]
    common: CommonArgs,
}

impl Pair {
    /// The scenario of agent_a, and the services that it calls.
    fn plan(&self) -> anyhow::Result<(Scenario, agent_b::Config)> {
        let own = self.caller.scenario(self.scenario.as_ref())?;
        // Both agents write a graph's outline, so both must know the caller's flags.
        let served = Some(&own)
            .filter(|own| own.is_graph())
            .or(self.scenario.as_ref());
        let services = self.backend.config(served, None, self.caller.mode())?;
        Ok((own, services))
    }

    /// Checks the flags against each other.
    ///
    /// # Errors
    ///
    /// If the mode is unknown, or the limits make no sense together.
    pub fn check(&self) -> anyhow::Result<()> {
        self.plan().map(drop)
    }

    /// Runs both agents until Ctrl-C or SIGTERM.
    ///
    /// # Errors
    ///
    /// If an address cannot be listened on, or log lines were lost.
    pub fn run(&self) -> anyhow::Result<()> {
        standalone::run(|log| {
            let (listener_a, listener_b) =
                (Listener::bind(self.a_addr)?, Listener::bind(self.b_addr)?);
            let (guard, grace) = (self.common.guard(), self.common.shutdown_grace);
            let (scenario, config_b) = self.plan()?;
            let network = Network::of_all(listener_b, &config_b)?;
            let sockets = Shares::of(config_b.topologies());
            let addresses = network.addresses().clone();
            let config_a = self.caller.config(scenario, addresses, sockets.clients);
            let backend = AgentB::standalone(network, config_b, sockets.services, &guard, log)?;
            let caller = AgentA::start(listener_a, config_a, &guard, log)?;
            Ok(async move {
                // The backend stays up for the calls that are still finishing.
                let start = std::time::Instant::now();
                caller.stop(grace).await;
                backend.stop(grace.saturating_sub(start.elapsed())).await;
            })
        })
    }
}
