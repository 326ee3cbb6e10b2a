//! The flags that describe a caller, for `agent_a` and for `stormbreak up`.

use std::time::Duration;

use stormbreak_caller::{Addresses, check_available};
use stormbreak_scenario::{BackendOverrides, Client, HopLimits, NamedMode, Scenario, ServiceSpec};
use stormbreak_service::standalone::parse_duration;

use crate::agent::Config;

/// The client that a standalone agent's calls to one backend are logged under.
const CLIENT: &str = "caller";

/// The caller's default mode, and the limits that all of its modes share. A flag wins over a
/// scenario.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Caller")]
pub struct CallerArgs {
    /// The mode of a request that names none
    #[arg(long, env = "AGENT_A_MODE", default_value_t = NamedMode::AGENT_DEFAULT.to_string())]
    mode: String,

    /// The most attempts of one call, the first included [default: 5]
    #[arg(long, env = "AGENT_A_MAX_ATTEMPTS", value_name = "N")]
    max_attempts: Option<u32>,

    /// The longest wait before the first retry [default: 1s]
    #[arg(long, env = "AGENT_A_BASE", value_name = "DURATION", value_parser = parse_duration)]
    base: Option<Duration>,

    /// How much the longest wait grows with each retry [default: 2]
    #[arg(long, env = "AGENT_A_FACTOR")]
    factor: Option<f64>,

    /// The longest wait before any retry [default: 10s]
    #[arg(long, env = "AGENT_A_CAP", value_name = "DURATION", value_parser = parse_duration)]
    cap: Option<Duration>,

    /// How long to wait for one answer [default: 2s]
    #[arg(long, env = "AGENT_A_ATTEMPT_TIMEOUT", value_name = "DURATION")]
    #[arg(value_parser = parse_duration)]
    attempt_timeout: Option<Duration>,

    /// How long a whole call may take [default: 30s]
    #[arg(long, env = "AGENT_A_DEADLINE", value_name = "DURATION", value_parser = parse_duration)]
    deadline: Option<Duration>,
}

impl CallerArgs {
    /// The mode of a request that names none.
    pub fn mode(&self) -> &str {
        &self.mode
    }

    /// The scenario whose first client is the caller that these flags describe, starting from the
    /// first client of `given`.
    ///
    /// # Errors
    ///
    /// If the mode is unknown, or the limits make no sense together.
    pub fn scenario(&self, given: Option<&Scenario>) -> anyhow::Result<Scenario> {
        let mut own = match given {
            Some(graph) if graph.is_graph() => graph.clone(),
            _ => with_one_backend(given),
        };
        // It is one process, whatever the client was, and runs every mode.
        own.shared_policy = false;
        let client = &mut own.clients[0];
        (client.instances, client.mode) = (1, None);
        let limits = &mut client.policy;
        limits.max_attempts = self.max_attempts.or(limits.max_attempts);
        limits.base = self.base.or(limits.base);
        limits.factor = self.factor.or(limits.factor);
        limits.cap = self.cap.or(limits.cap);
        limits.attempt_timeout = self.attempt_timeout.map(Some).or(limits.attempt_timeout);
        limits.deadline = self.deadline.map(Some).or(limits.deadline);
        let limits = own.policy.with(limits);
        limits.settings().build()?;
        if !own.is_graph() {
            (own.policy, own.clients[0].policy) = (limits, HopLimits::default());
        }
        check_available(&own.lane(&self.mode)?)?;
        Ok(own)
    }

    /// The caller of a [`scenario`](Self::scenario) whose services are at `addresses`.
    pub fn config(&self, scenario: Scenario, addresses: Addresses, sockets: usize) -> Config {
        Config {
            addresses,
            scenario,
            default_mode: self.mode.clone(),
            sockets,
        }
    }
}

/// One client of one backend, with the modes of `given`, the limits of its first client and the
/// name and shield of its service, for the log. What else that service is like is agent_b's business.
fn with_one_backend(given: Option<&Scenario>) -> Scenario {
    let mut own = Scenario::new("agent_a", Duration::ZERO, vec![Client::steady(CLIENT, 0.0)]);
    let Some(given) = given else { return own };
    let first = &given.clients[0];
    own.policy = given.policy.with(&first.policy);
    own.modes.clone_from(&given.modes);
    own.backend.shield = given.backend.shield;
    let bare = |service: &ServiceSpec| ServiceSpec {
        name: service.name.clone(),
        shield: service.shield,
        ..ServiceSpec::default()
    };
    own.services = given.services.iter().map(bare).collect();
    for mode in &mut own.modes {
        mode.backend = BackendOverrides {
            shield: mode.backend.shield,
            ..BackendOverrides::default()
        };
        mode.services = mode.services.iter().map(bare).collect();
        mode.hops.retain(|hop| hop.from == first.name);
        for hop in &mut mode.hops {
            CLIENT.clone_into(&mut hop.from);
        }
    }
    own
}
