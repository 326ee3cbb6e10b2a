//! The rules that Envoy retries by, whether its config is its own or Istio's.

use std::time::Duration;

use anyhow::Result;
use stormbreak::unstable::{BudgetRule, GateRule, Resolved, resolve};
use stormbreak::{Gate, Mode, Settings};
use stormbreak_scenario::{RetryOn, bounds};

use super::section::Section;
use super::{Reading, plain};

const BASE_INTERVAL: Duration = Duration::from_millis(25);
/// The longest wait is this many times the first, unless it is set.
const MAX_INTERVAL_TIMES: u32 = 10;
/// A threshold that no simulated run can reach.
pub(super) const UNLIMITED: u32 = bounds::IN_FLIGHT as u32;

/// What a route and its cluster come to, with every default filled in.
pub(super) struct Proxy {
    pub(super) retries: u32,
    /// The words of `retry_on`, and any statuses.
    pub(super) conditions: Vec<String>,
    pub(super) base: Option<Duration>,
    pub(super) cap: Option<Duration>,
    /// Zero is no limit, here and in `timeout`.
    pub(super) per_try_timeout: Option<Duration>,
    pub(super) timeout: Option<Duration>,
    /// The percent and the least concurrency.
    pub(super) budget: Option<(Option<f64>, Option<u32>)>,
    pub(super) max_retries: u32,
    pub(super) max_requests: u32,
    /// Each carries one request, as in HTTP/1.
    pub(super) max_connections: u32,
    pub(super) max_pending: u32,
}

impl Proxy {
    pub(super) fn reading(&self, mut notes: Vec<String>) -> Result<Reading> {
        let retries = if self.conditions.is_empty() {
            0
        } else {
            self.retries
        };
        let budget = match self.budget {
            Some((percent, least)) => Some((percent.unwrap_or(20.0), least.unwrap_or(3))),
            None => (self.max_retries < UNLIMITED).then_some((0.0, self.max_retries)),
        };
        let mut settings = match (retries, budget) {
            (0, _) => plain(Mode::None),
            (_, None) => plain(Mode::FullJitter),
            (_, Some((percent, min_concurrency))) => Resolved {
                budget: BudgetRule::Concurrency {
                    percent,
                    min_concurrency,
                },
                ..plain(Mode::IstioBudget)
            },
        };
        settings.max_attempts = retries.saturating_add(1);
        settings.base = self.base.unwrap_or(BASE_INTERVAL);
        settings.cap = (self.cap).unwrap_or(settings.base.saturating_mul(MAX_INTERVAL_TIMES));
        settings.attempt_timeout = self.per_try_timeout.filter(|it| !it.is_zero());
        settings.deadline = self.timeout.filter(|it| !it.is_zero());
        settings.gate = self.gate()?;
        let retry_on = self.retry_on();
        if retries > 0 {
            notes.extend(self.surprises(retry_on));
        }
        Ok(Reading {
            settings,
            retry_on,
            notes,
        })
    }

    /// Past `max_requests` a call is refused, and past `max_connections` it waits.
    fn gate(&self) -> Result<GateRule> {
        let in_flight = self.max_requests.min(self.max_connections);
        let waiting = if in_flight < self.max_requests {
            self.max_pending
        } else {
            0
        };
        let limit = Gate::limit(in_flight)
            .max_waiting(waiting.min(UNLIMITED))
            .max_wait(bounds::DURATION);
        let gate = if in_flight < UNLIMITED {
            limit
        } else {
            Gate::none()
        };
        Ok(resolve(&Settings::new().gate(gate))?.gate)
    }

    fn has_any(&self, words: &[&str]) -> bool {
        (self.conditions.iter()).any(|it| words.contains(&&**it))
    }

    /// To Envoy, a try that times out is a reset.
    fn retry_on(&self) -> RetryOn {
        RetryOn {
            error: self.has_any(&["5xx", "gateway-error", "503"]),
            timeout: self.has_any(&["5xx", "gateway-error", "reset"]),
            rate_limit: self.has_any(&["429"]),
        }
    }

    fn surprises(&self, retry_on: RetryOn) -> Vec<String> {
        const OF_GRPC: [&str; 5] = [
            "unavailable",
            "resource-exhausted",
            "internal",
            "cancelled",
            "deadline-exceeded",
        ];
        const SETTLED: [&str; 10] = [
            "5xx",
            "gateway-error",
            "reset",
            "503",
            "429",
            "retriable-status-codes",
            "connect-failure",
            "refused-stream",
            "reset-before-request",
            "retriable-4xx",
        ];
        let mut notes = Vec::new();
        if !retry_on.error {
            let grpc = match self.has_any(&OF_GRPC) {
                true => {
                    "; a gRPC service's errors would be, so for one of those add 503 to the list"
                }
                false => "",
            };
            let what = if retry_on.timeout {
                "a 503 is not"
            } else {
                "neither a 503 nor a timeout is"
            };
            notes.push(format!(
                "it retries on {}, so {what} retried{grpc}",
                self.conditions.join(",")
            ));
        }
        let is_known = |it: &&String| SETTLED.iter().chain(&OF_GRPC).any(|known| it == known);
        let others = self.conditions.iter().filter(|it| !is_known(it));
        notes.extend(others.map(|it| format!("retrying on `{it}` is not modelled")));
        notes
    }
}

/// The first of the destinations that get most of a route's calls.
pub(super) fn heaviest<'a>(
    among: Vec<Section<'a>>,
    notes: &mut Vec<String>,
) -> Option<Section<'a>> {
    let split = "the split among its destinations is not modelled; all calls go to the heaviest";
    notes.extend((among.len() > 1).then(|| split.to_owned()));
    among
        .into_iter()
        .rev()
        .max_by_key(|it| it.count("weight").ok().flatten())
}

/// Notes the headers that `section` sets, where a proxy would take its retries from them.
pub(super) fn note_headers(section: &Section, notes: &mut Vec<String>) {
    let text = section.value.to_string().to_lowercase();
    let steers = |name: &&str| {
        let words = ["retr", "timeout", "hedge"];
        name.starts_with("x-envoy-") && words.iter().any(|it| name.contains(it))
    };
    let names = text.split('"').filter(steers);
    notes.extend(names.map(|name| format!("the header `{name}` is not modelled")));
}
