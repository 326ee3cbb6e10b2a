//! Drives an agent_a that is already running, through its `/trigger` route.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use reqwest::{Client, StatusCode, Url};
use serde::{Deserialize, Serialize};
use stormbreak_service::descriptors;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::lateness::Lateness;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// Several times the largest answer that agent_a gives.
const ANSWER_BYTES: usize = 16 << 20;
/// Kinds of failure beyond this many are left to the log.
const FAILURE_KINDS: usize = 20;

/// Triggers at a fixed pace. None waits for the one before it.
#[derive(Clone, Debug)]
pub struct Triggers {
    /// The agent, with or without `/trigger`.
    pub url: Url,
    /// How many triggers to send.
    pub triggers: u32,
    /// Calls in each.
    pub count: u32,
    /// The time from one to the next.
    pub pause: Duration,
    /// The mode to ask for, or else the agent's own.
    pub mode: Option<String>,
    /// How long to wait for one trigger's answer.
    pub timeout: Duration,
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

/// Why the load was given up.
#[derive(Debug, thiserror::Error)]
pub enum TriggerError {
    /// No whole answer came.
    #[error("no answer from agent_a at {agent}: {cause}. Is it running? `stormbreak up` starts it")]
    NoAnswer {
        /// Its scheme, host and port.
        agent: String,
        /// The deepest cause.
        cause: String,
    },
    /// The agent said that the request was wrong.
    #[error("agent_a refused the trigger: {0}")]
    Refused(String),
    /// Something else answered, or the agent could not take the calls.
    #[error("the trigger was answered with {0}")]
    Unexpected(String),
    /// This process could not send.
    #[error("cannot start the load: {0}")]
    Local(#[from] Box<dyn Error + Send + Sync>),
}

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

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

impl Triggers {
    /// Sends them all and waits for their answers. It stops at the first that fails.
    ///
    /// # Errors
    ///
    /// See [`TriggerError`].
    pub fn run(&self) -> Result<Totals, TriggerError> {
        let runtime = tokio::runtime::Runtime::new().map_err(Box::from)?;
        runtime.block_on(self.send_all())
    }

    fn route(&self) -> Url {
        let mut url = self.url.clone();
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/trigger")
            .to_owned();
        url.set_path(&format!("{base}/trigger"));
        (url.query_pairs_mut()
            .append_pair("count", &self.count.to_string()))
        .extend_pairs(self.mode.iter().map(|mode| ("mode", mode)));
        url
    }

    async fn send_all(&self) -> Result<Totals, TriggerError> {
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_LIMIT)
            .timeout(self.timeout)
            .build()
            .map_err(Box::from)?;
        let (route, most_at_once) = (self.route(), descriptors::connections(1));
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
                Some(answer) = waiting.join_next() => totals.add(answer.map_err(Box::from).map_err(TriggerError::Local)??),
                () = sleep_until(due), if can_send => {
                    lateness.record(due.elapsed());
                    waiting.spawn(send(client.clone(), route.clone()));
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

async fn send(client: Client, route: Url) -> Result<Answer, TriggerError> {
    let agent = route.origin().ascii_serialization();
    let exchange = async {
        let mut response = client.post(route).send().await?;
        let mut body = Vec::new();
        while body.len() < ANSWER_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        reqwest::Result::Ok((response.status(), body))
    };
    let (status, body) = exchange.await.map_err(|error| TriggerError::NoAnswer {
        agent,
        cause: agent_a::deepest_cause(&error),
    })?;
    let unexpected = |what: &str| TriggerError::Unexpected(format!("{status}: {what}"));
    match (status, serde_json::from_slice::<Refusal>(&body)) {
        (StatusCode::BAD_REQUEST, Ok(refusal)) => Err(TriggerError::Refused(refusal.error)),
        (_, Ok(refusal)) => Err(unexpected(&refusal.error)),
        _ => serde_json::from_slice(&body).map_err(|_| unexpected("this is not agent_a")),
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
