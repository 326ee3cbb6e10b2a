//! Both agents in one process, with one log on standard output.

use std::net::SocketAddr;

use agent_a::{AgentA, CallerArgs};
use agent_b::{AgentB, BackendArgs};
use stormbreak_scenario::Scenario;
use stormbreak_service::standalone::{self, CommonArgs};
use stormbreak_service::{Listener, descriptors};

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

    /// Where agent_b listens
    #[arg(
        long,
        env = "AGENT_B_ADDR",
        value_name = "ADDR",
        default_value = "127.0.0.1:8001"
    )]
    #[arg(value_parser = standalone::parse_addr)]
    b_addr: SocketAddr,

    /// Take the backend, faults, limits and modes from this scenario: a built-in name or a file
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
    fn caller_config(&self, backend: SocketAddr) -> anyhow::Result<agent_a::Config> {
        let target = format!("http://{backend}/call").parse()?;
        (self.caller).config(target, self.scenario.as_ref(), descriptors::connections(2))
    }

    /// Checks the flags against each other.
    ///
    /// # Errors
    ///
    /// If the mode is unknown, or the limits make no sense together.
    pub fn check(&self) -> anyhow::Result<()> {
        self.caller_config(self.b_addr).map(drop)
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
            let config_a = self.caller_config(listener_b.reachable_addr())?;
            let config_b = self.backend.config(self.scenario.as_ref());
            let backend = AgentB::standalone(listener_b, config_b, &guard, log);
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
