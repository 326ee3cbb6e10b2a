//! Running as a process of one's own: shared flags, signals and exit status.

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use stormbreak::unstable::duration;
use stormbreak_measure::line;
use stormbreak_scenario::{InputError, Scenario, bounds};

use crate::log::Log;
use crate::stderr::tell;
use crate::{Guard, Listener, Probe};

/// How long the log has to reach standard output. With the default grace, an agent is gone before
/// Docker's 10 s are over.
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

/// The flags that both agents take.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Safety and shutdown")]
pub struct CommonArgs {
    /// Routes that change settings need `Authorization: Bearer TOKEN`
    #[arg(
        long,
        env = "ADMIN_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    admin_token: Option<String>,

    /// Host names that a browser may use, beside localhost and IP addresses
    #[arg(long, env = "ALLOW_HOST", value_delimiter = ',', value_name = "NAME")]
    allow_host: Vec<String>,

    /// After SIGTERM or Ctrl-C, how long work in flight has to finish
    #[arg(
        long,
        env = "SHUTDOWN_GRACE",
        default_value = "7s",
        value_name = "DURATION"
    )]
    #[arg(value_parser = parse_duration)]
    pub shutdown_grace: Duration,
}

impl CommonArgs {
    /// The guard that these flags ask for.
    pub fn guard(&self) -> Guard {
        Guard::new(self.admin_token.as_deref(), &self.allow_host)
    }
}

/// The flag that turns an agent's binary into a probe of the running agent.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct HealthArgs {
    /// Ask the agent at --addr for /healthz, and exit with 0 if it is well
    #[arg(long, env = "HEALTH_CHECK", value_parser = clap::builder::FalseyValueParser::new())]
    health_check: bool,
}

/// Parses an `--addr`: `HOST:PORT`, where the host may be a name such as `localhost`.
///
/// # Errors
///
/// If the text is not that, or the name is unknown.
pub fn parse_addr(text: &str) -> Result<SocketAddr, String> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(text).ok();
    found
        .and_then(|addrs| addrs.min_by_key(SocketAddr::is_ipv6))
        .ok_or_else(|| "takes HOST:PORT, such as 127.0.0.1:8000".to_owned())
}

/// Parses a flag's duration, within the same limit as a scenario's.
///
/// # Errors
///
/// If it has no unit, or is too long.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match duration::parse(text)? {
        length if length <= bounds::DURATION => Ok(length),
        _ => Err(format!(
            "the limit is {}",
            duration::format(bounds::DURATION)
        )),
    }
}

/// Parses a `--scenario`: a built-in name or a path.
///
/// # Errors
///
/// If it cannot be loaded.
pub fn parse_scenario(name_or_path: &str) -> Result<Scenario, InputError> {
    let (scenario, notes) = stormbreak_interop::config::load_scenario(name_or_path, &[])?;
    notes
        .iter()
        .for_each(|note| tell(&format!("warning: {}", note.escape_debug())));
    Ok(scenario)
}

/// Says that `agent` is ready, as `service` if it is one of several, with a warning if it is open to
/// the network.
pub fn announce(agent: &str, service: Option<&str>, listener: &Listener, guard: &Guard, log: &Log) {
    let addr = listener.addr();
    let line = line::Listening {
        agent: agent.to_owned(),
        service: service.map(str::to_owned),
        addr: addr.to_string(),
    };
    log.write(log.now(), &line);
    let role = service.map_or_else(String::new, |name| format!(" as {name:?}"));
    tell(&format!("{agent}{role} is listening on http://{addr}"));
    if !addr.ip().is_loopback() && !guard.has_token() {
        log.warn(format!(
            "{agent} listens beyond loopback and ADMIN_TOKEN is not set, so anyone who can \
             reach {addr} can change its settings"
        ));
    }
}

/// Starts to listen for Ctrl-C and SIGTERM, and returns a future that ends at the first.
///
/// # Errors
///
/// If the system refuses a handler.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::windows::{ctrl_c, ctrl_close};
        (ctrl_c()?, ctrl_close()?)
    };
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Runs agents that log to standard output, until a signal. `start` starts them, and returns the
/// future that stops them. A second signal cuts that short.
///
/// # Errors
///
/// If they cannot start, or log lines were lost.
pub fn run<Stop: Future<Output = ()>>(
    start: impl FnOnce(&Log) -> anyhow::Result<Stop>,
) -> anyhow::Result<()> {
    crate::descriptors::reserve_table();
    let log = Log::stdout()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let signal = stop_signal()?;
        let stop = start(&log)?;
        signal.await;
        let again = stop_signal()?;
        tokio::select! {
            () = stop => {}
            () = again => {}
        }
        anyhow::Ok(())
    });
    // Tasks log their ends as they are dropped, so the log closes last.
    runtime.shutdown_timeout(Duration::from_millis(200));
    let flushed = log.close(FLUSH_LIMIT);
    served.and(flushed.map_err(Into::into))
}

/// The whole of an agent's `main`: probes a running agent, or else [`run`]s what `start` starts.
pub fn main<Stop: Future<Output = ()>>(
    health: HealthArgs,
    probe: Probe,
    start: impl FnOnce(&Log) -> anyhow::Result<Stop>,
) -> ExitCode {
    let result = if health.health_check {
        probe.run()
    } else {
        run(start)
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    tell(&format!("error: {error:#}"));
    ExitCode::FAILURE
}
