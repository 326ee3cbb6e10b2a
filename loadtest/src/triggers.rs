//! Drives an agent_a that is already running, through its `/trigger` route.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_a::MAX_COUNT;
use anyhow::{Context, anyhow};
use clap::value_parser;
use serde::{Deserialize, Serialize};
use stormbreak_service::client::{Client, Method, StatusCode, Url, parse_http_url};
use stormbreak_service::descriptors;
use stormbreak_service::standalone::parse_duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::lateness::Lateness;

/// Several times the largest answer that agent_a gives.
const ANSWER_BYTES: usize = 16 << 20;
/// Kinds of failure beyond this many are left to the log.
const FAILURE_KINDS: usize = 20;
const CANNOT_START: &str = "cannot start the load";

/// Triggers at a fixed pace. None waits for the one before it.
#[derive(Clone, Debug, clap::Args)]
pub struct Triggers {
    /// Where agent_a listens
    #[arg(value_parser = parse_http_url)]
    url: Url,

    /// How many bursts to send
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..=10_000_000))]
    triggers: u32,

    /// Calls in each burst
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=MAX_COUNT as i64))]
    count: u32,

    /// The time from one burst to the next, whether or not it has ended
    #[arg(long, value_name = "DURATION", default_value = "100ms", value_parser = parse_duration)]
    pause: Duration,

    /// The retry mode [default: the agent's own]
    #[arg(long, value_name = "M")]
    mode: Option<String>,

    /// How long to wait for one burst to end
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
}

/// What came of the calls.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    /// The version of this format.
    pub version: u32,
    /// The mode that ran.
    pub mode: String,
    /// Triggers answered.
    pub triggers: u64,
    /// Calls made.
    pub calls: u64,
    /// Those that succeeded.
    pub succeeded: u64,
    /// Those that did not.
    pub failed: u64,
    /// Attempts made.
    pub attempts: u64,
    /// From the first trigger to the last answer.
    pub elapsed_ms: u128,
    /// Failed calls, by why they stopped and what their last attempt met.
    pub failures: BTreeMap<String, u64>,
    /// Says so if the triggers could not be sent on time.
    pub warning: Option<String>,
}

/// The agent said that the request was wrong.
#[derive(Debug, thiserror::Error)]
#[error("agent_a refused the trigger: {0}")]
pub struct Refused(String);

#[derive(Deserialize)]
struct Answer {
    mode: String,
    count: u32,
    succeeded: u32,
    failed: u32,
    attempts: u32,
    calls: Vec<AnsweredCall>,
}

#[derive(Deserialize)]
struct AnsweredCall {
    stop: String,
    error: Option<String>,
}

impl Triggers {
    /// Sends them all and waits for their answers. It stops at the first that fails.
    ///
    /// # Errors
    ///
    /// [`Refused`], or if no answer or a strange one comes, or this process cannot send.
    pub fn run(&self) -> anyhow::Result<Totals> {
        let runtime = tokio::runtime::Runtime::new().context(CANNOT_START)?;
        runtime.block_on(self.send_all())
    }

    /// The agent's URL without `/trigger`, and with that route's parameters.
    fn base(&self) -> Url {
        let mut url = self.url.clone();
        let path = self.url.path().trim_end_matches('/');
        url.set_path(path.trim_end_matches("/trigger"));
        url.query_pairs_mut()
            .append_pair("count", &self.count.to_string())
            .extend_pairs(self.mode.iter().map(|mode| ("mode", mode)));
        url
    }

    async fn send_all(&self) -> anyhow::Result<Totals> {
        let client = Client::new(self.base(), self.timeout, ANSWER_BYTES).context(CANNOT_START)?;
        let most_at_once = descriptors::connections(1);
        let mut totals = Totals {
            version: 1,
            ..Totals::default()
        };
        let mut lateness = Lateness::default();
        let mut waiting = JoinSet::new();
        let start = Instant::now();
        let mut due = start;
        loop {
            let can_send = lateness.starts() < self.triggers.into() && waiting.len() < most_at_once;
            tokio::select! {
                biased;
                Some(answer) = waiting.join_next() => totals.add(answer.context(CANNOT_START)??),
                () = sleep_until(due), if can_send => {
                    lateness.record(due.elapsed());
                    waiting.spawn(send(client.clone()));
                    due += self.pause;
                }
                else => break,
            }
        }
        totals.elapsed_ms = start.elapsed().as_millis();
        totals.warning = lateness.warning("triggers");
        Ok(totals)
    }
}

async fn send(client: Client) -> anyhow::Result<Answer> {
    let request = client.request(Method::POST, "/trigger", None);
    let reply = client.send(request).await.map_err(|cause| {
        let agent = client.origin();
        anyhow!(
            "no answer from agent_a at {agent}: {cause}. Is it running? `stormbreak up` starts it"
        )
    })?;
    let unexpected = |what: &str| anyhow!("the trigger was answered with {}: {what}", reply.status);
    match (reply.status, reply.error()) {
        (StatusCode::BAD_REQUEST, Some(error)) => Err(Refused(error).into()),
        (_, Some(error)) => Err(unexpected(&error)),
        _ => serde_json::from_slice(&reply.body).map_err(|_| unexpected("this is not agent_a")),
    }
}

impl Totals {
    fn add(&mut self, answer: Answer) {
        self.mode = answer.mode;
        self.triggers += 1;
        self.calls += u64::from(answer.count);
        self.succeeded += u64::from(answer.succeeded);
        self.failed += u64::from(answer.failed);
        self.attempts += u64::from(answer.attempts);
        for call in answer
            .calls
            .into_iter()
            .filter(|call| call.stop != "success")
        {
            let kind = match call.error {
                Some(error) => format!("{}: {error}", call.stop),
                None => call.stop,
            };
            if self.failures.len() < FAILURE_KINDS || self.failures.contains_key(&kind) {
                *self.failures.entry(kind).or_default() += 1;
            }
        }
    }
}
