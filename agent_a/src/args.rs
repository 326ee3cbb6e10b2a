//! The flags that describe a caller, for `agent_a` and for `stormbreak up`.

use std::time::Duration;

use reqwest::Url;
use stormbreak_scenario::{Client, NamedMode, Scenario};
use stormbreak_service::standalone::parse_duration;

use crate::agent::Config;
use crate::lane::check_available;

/// The client that a standalone agent's calls are logged under.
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
    /// The caller that these flags describe, starting from the limits and modes of `scenario`.
    ///
    /// # Errors
    ///
    /// If the mode is unknown, or the limits make no sense together.
    pub fn config(
        &self,
        target: Url,
        scenario: Option<&Scenario>,
        sockets: usize,
    ) -> anyhow::Result<Config> {
        let mut own = Scenario::new("agent_a", Duration::ZERO, vec![Client::steady(CLIENT, 0.0)]);
        if let Some(scenario) = scenario {
            own.policy = scenario.policy;
            own.modes.clone_from(&scenario.modes);
        }
        let limits = &mut own.policy;
        limits.max_attempts = self.max_attempts.unwrap_or(limits.max_attempts);
        limits.base = self.base.unwrap_or(limits.base);
        limits.factor = self.factor.unwrap_or(limits.factor);
        limits.cap = self.cap.unwrap_or(limits.cap);
        limits.attempt_timeout = self.attempt_timeout.or(limits.attempt_timeout);
        limits.deadline = self.deadline.or(limits.deadline);
        limits.settings().build()?;
        check_available(&own.lane(&self.mode)?)?;
        Ok(Config {
            target,
            scenario: own,
            default_mode: self.mode.clone(),
            sockets,
        })
    }
}
