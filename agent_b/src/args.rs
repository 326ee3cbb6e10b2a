//! The flags that describe a backend, for `agent_b` and for `stormbreak up`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use stormbreak::unstable::share;
use stormbreak_caller::{find_service, runnable_lanes};
use stormbreak_scenario::{
    Abandoned, BackendOverrides, Client, Fault, Lane, Order, Scenario, ServiceTime, ShieldSpec,
    Topology, mode_key,
};
use stormbreak_service::standalone::parse_duration;

use crate::config::Config;
use crate::faults::{FailWith, Faults, Step, check_slowdown};
use crate::upstream::Upstream;

const DEFAULT_FAILURE_RATE: f64 = 0.3;

/// The backend's capacity and faults. A flag wins over a scenario.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Backend")]
pub struct BackendArgs {
    /// The share of requests that fail, as 0.3 or 30% [default: 0.3, or 0 with --upstream]
    #[arg(long, env = "AGENT_B_FAILURE_RATE", value_name = "SHARE", value_parser = share::parse)]
    failure_rate: Option<f64>,

    /// How to fail: a status from 400 to 599, reset, hang or half-body
    #[arg(long, env = "AGENT_B_FAIL_WITH", value_name = "WAY", default_value_t)]
    fail_with: FailWith,

    /// Send Retry-After with each error status
    #[arg(long, env = "AGENT_B_RETRY_AFTER", value_name = "DURATION", value_parser = parse_duration)]
    retry_after: Option<Duration>,

    /// What the first requests get, such as fail,fail or 429,reset,ok
    #[arg(
        long,
        env = "AGENT_B_SCRIPT",
        value_name = "STEPS",
        value_delimiter = ','
    )]
    script: Vec<Step>,

    /// Fail everything in these windows after the start, such as 10s..20s
    #[arg(long, env = "AGENT_B_OUTAGE", value_name = "FROM..TO")]
    #[arg(value_delimiter = ',', value_parser = outage)]
    outage: Vec<Fault>,

    /// Serve slowly in these windows after the start, such as 10s..20s:4
    #[arg(long, env = "AGENT_B_SLOW", value_name = "FROM..TO:FACTOR")]
    #[arg(value_delimiter = ',', value_parser = slow)]
    slow: Vec<Fault>,

    /// Requests served at once in each lane [default: unlimited]
    #[arg(long, env = "AGENT_B_WORKERS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    workers: Option<u32>,

    /// Requests that may wait in each lane [default: unlimited]
    #[arg(long, env = "AGENT_B_QUEUE", value_name = "N")]
    queue: Option<u32>,

    /// How long a request takes: 50ms, or exponential:50ms for that mean [default: 0s]
    #[arg(long, env = "AGENT_B_SERVICE_TIME", value_name = "TIME", value_parser = service_time)]
    service_time: Option<ServiceTime>,

    /// What becomes of work whose caller has gone: serve or drop [default: serve]
    #[arg(long, env = "AGENT_B_ABANDONED", value_name = "RULE", value_parser = word::<Abandoned>)]
    abandoned: Option<Abandoned>,

    /// Who is served next: fifo, lifo or fresh-first [default: fifo]
    #[arg(long, env = "AGENT_B_ORDER", value_name = "RULE", value_parser = word::<Order>)]
    order: Option<Order>,

    /// Put the library's shield in front of the queue
    #[arg(long, env = "AGENT_B_SHIELD", value_parser = clap::builder::FalseyValueParser::new())]
    shield: bool,

    /// The seed of service times and failures [default: random]
    #[arg(long, env = "AGENT_B_SEED", value_name = "N")]
    seed: Option<u64>,
}

impl BackendArgs {
    /// The services of `scenario`, or else one flaky backend. These flags describe `service`, or
    /// else the one that the first client calls. A lane that is no mode's runs `default_mode`.
    ///
    /// # Errors
    ///
    /// If there is no such service or mode.
    pub fn config(
        &self,
        scenario: Option<&Scenario>,
        service: Option<&str>,
        default_mode: &str,
    ) -> anyhow::Result<Config> {
        let flaky = lone_backend(DEFAULT_FAILURE_RATE);
        let scenario = scenario.unwrap_or(&flaky);
        let (mut topology, mut modes) = (scenario.topology(), runnable_lanes(scenario)?);
        let mut shields = HashMap::new();
        if scenario.is_graph() {
            let default = scenario.lane(default_mode)?;
            modes.retain(|mode| mode.name != default.name);
            topology = default.topology.clone();
            modes.insert(0, default);
        } else {
            let shield = |mode: Lane| (mode_key(&mode.name), mode.backend().shield);
            shields.extend(modes.drain(..).map(shield).filter(|_| !self.shield));
        }
        let named = service.map(|name| find_service(&topology, name));
        let service = named.transpose()?.unwrap_or(topology.hops[0].to);
        let topologies = modes.iter_mut().map(|mode| &mut mode.topology);
        (topologies.chain([&mut topology])).for_each(|it| self.lay_over(it, service));
        Ok(Config {
            topology,
            modes,
            shields,
            service,
            ways_to_fail: Faults {
                fail_with: self.fail_with,
                retry_after: self.retry_after,
                script: self.script.clone(),
                ..Faults::default()
            },
            seed: self.seed.unwrap_or_else(|| RandomState::new().hash_one(())),
            upstream: None,
        })
    }

    /// Likewise for a backend in front of `upstream`, which has no faults but those asked for.
    ///
    /// # Errors
    ///
    /// If `scenario` has several services.
    pub fn config_before(
        &self,
        upstream: Upstream,
        scenario: Option<&Scenario>,
        default_mode: &str,
    ) -> anyhow::Result<Config> {
        let healthy = lone_backend(0.0);
        let scenario = scenario.unwrap_or(&healthy);
        anyhow::ensure!(
            !scenario.is_graph(),
            "--upstream takes a scenario of one service"
        );
        Ok(Config {
            upstream: Some(upstream.into()),
            ..self.config(Some(scenario), None, default_mode)?
        })
    }

    fn lay_over(&self, topology: &mut Topology, service: usize) {
        let flags = BackendOverrides {
            workers: self.workers.map(Some),
            queue: self.queue.map(Some),
            service_time: self.service_time.clone(),
            failure_rate: self.failure_rate,
            abandoned: self.abandoned,
            order: self.order,
            rate_limit: None,
            shield: self.shield.then_some(ShieldSpec::Adaptive {}),
        };
        let service = &mut topology.services[service];
        service.spec = flags.laid_over(&service.spec);
        (service.faults).extend(self.slow.iter().chain(&self.outage).cloned());
    }
}

fn lone_backend(failure_rate: f64) -> Scenario {
    let mut scenario = Scenario::new(
        "agent_b",
        Duration::ZERO,
        vec![Client::steady("caller", 0.0)],
    );
    scenario.backend.failure_rate = failure_rate;
    scenario
}

fn outage(text: &str) -> Result<Fault, String> {
    let (from, to) = text
        .split_once("..")
        .ok_or("a window is FROM..TO, such as 10s..20s")?;
    let (from, to) = (parse_duration(from)?, parse_duration(to)?);
    if from >= to {
        return Err("a window must end after it starts".to_owned());
    }
    Ok(Fault::failing(from, to, 1.0))
}

fn slow(text: &str) -> Result<Fault, String> {
    let (window, factor) = text
        .split_once(':')
        .ok_or("add a factor, as in 10s..20s:4")?;
    let Fault { from, to, .. } = outage(window)?;
    Ok(Fault::slow(
        from,
        to,
        check_slowdown(factor.parse().unwrap_or(f64::NAN))?,
    ))
}

fn service_time(text: &str) -> Result<ServiceTime, String> {
    match text.split_once(':').unwrap_or(("constant", text)) {
        ("constant", value) => parse_duration(value).map(|value| ServiceTime::Constant { value }),
        ("exponential", mean) => parse_duration(mean).map(|mean| ServiceTime::Exponential { mean }),
        _ => Err("takes 50ms or exponential:50ms; for a lognormal time, use --scenario".to_owned()),
    }
}

fn word<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.into())
}
