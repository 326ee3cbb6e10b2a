//! Counts of what happened to attempts during some stretch of time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stormbreak_measure::event::Outcome;
use stormbreak_scenario::{Nanos, nanos};

use crate::histogram::Histogram;

/// Clients past this many share the last row.
const MOST_CLIENTS: usize = 64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct ClientTally {
    attempts: u32,
    retries: u32,
    succeeded: u32,
    /// Attempts that another of their call beat. They are kept out of the counts above, where a
    /// reader that does not know of them would take them for failures.
    #[serde(default, skip_serializing_if = "is_zero")]
    cancelled: u32,
    /// Those of them that were not their call's first.
    #[serde(default, skip_serializing_if = "is_zero")]
    cancelled_retries: u32,
}

impl ClientTally {
    fn all_attempts(&self) -> u32 {
        self.attempts.saturating_add(self.cancelled)
    }

    fn all_retries(&self) -> u32 {
        self.retries.saturating_add(self.cancelled_retries)
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// What a proxy counted between two readings.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Attempts that ended, retries included.
    pub attempts: u32,
    /// Those that succeeded.
    pub succeeded: u32,
    /// Those that timed out.
    pub timed_out: u32,
    /// Retries that were sent.
    pub retries: u32,
    /// Those that succeeded.
    pub retries_succeeded: u32,
    /// Retries that the budget refused.
    pub retries_refused: u32,
    /// Attempts in flight at the second reading.
    pub in_flight: u32,
    /// The p95 of an attempt's latency over its timeout. It may be a reading old.
    pub tail_latency: Option<f64>,
}

/// The attempts that ended, and the retries that were refused, in one stretch of time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    clients: Vec<ClientTally>,
    retries_succeeded: u32,
    retries_refused: u32,
    timed_out: u32,
    latency: Histogram,
}

impl Tally {
    /// What a proxy counted, with one latency that stands for the tail.
    pub(crate) fn counted(counts: Counts, tail: Duration) -> Self {
        let mut latency = Histogram::default();
        latency.record(nanos(tail));
        Self {
            clients: vec![ClientTally {
                attempts: counts.attempts,
                retries: counts.retries,
                succeeded: counts.succeeded,
                ..ClientTally::default()
            }],
            retries_succeeded: counts.retries_succeeded,
            retries_refused: counts.retries_refused,
            timed_out: counts.timed_out,
            latency,
        }
    }

    /// As much of it as a proxy's counters would show.
    pub fn counts(&self) -> Counts {
        Counts {
            attempts: self.attempts() as u32,
            succeeded: self.succeeded() as u32,
            timed_out: self.timed_out,
            retries: self.retries() as u32,
            retries_succeeded: self.retries_succeeded,
            retries_refused: self.retries_refused,
            ..Counts::default()
        }
    }

    #[inline]
    pub(crate) fn attempt(&mut self, client: usize, retry: bool, took: Nanos, outcome: Outcome) {
        let client = client.min(MOST_CLIENTS - 1);
        if client >= self.clients.len() {
            self.clients.resize(client + 1, ClientTally::default());
        }
        let succeeded = outcome == Outcome::Success;
        let row = &mut self.clients[client];
        if outcome == Outcome::Cancelled {
            grow(&mut row.cancelled, 1);
            return grow(&mut row.cancelled_retries, retry.into());
        }
        grow(&mut row.attempts, 1);
        grow(&mut row.retries, retry.into());
        grow(&mut row.succeeded, succeeded.into());
        grow(&mut self.retries_succeeded, (retry && succeeded).into());
        grow(&mut self.timed_out, (outcome == Outcome::Timeout).into());
        self.latency.record(took);
    }

    #[inline]
    pub(crate) fn refusal(&mut self) {
        grow(&mut self.retries_refused, 1);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        let clients = other.clients.len().min(MOST_CLIENTS);
        if clients > self.clients.len() {
            self.clients.resize(clients, ClientTally::default());
        }
        for (sum, row) in self.clients.iter_mut().zip(&other.clients) {
            grow(&mut sum.attempts, row.attempts);
            grow(&mut sum.retries, row.retries);
            grow(&mut sum.succeeded, row.succeeded);
            grow(&mut sum.cancelled, row.cancelled);
            grow(&mut sum.cancelled_retries, row.cancelled_retries);
        }
        grow(&mut self.retries_succeeded, other.retries_succeeded);
        grow(&mut self.retries_refused, other.retries_refused);
        grow(&mut self.timed_out, other.timed_out);
        self.latency.add(&other.latency);
    }

    /// Empties the tally and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.clients.clear();
        self.latency.clear();
        (self.retries_succeeded, self.retries_refused, self.timed_out) = (0, 0, 0);
    }

    fn total(&self, count: impl Fn(&ClientTally) -> u32) -> f64 {
        self.clients.iter().map(|row| f64::from(count(row))).sum()
    }

    /// Attempts that ended, retries included.
    pub fn attempts(&self) -> f64 {
        self.total(ClientTally::all_attempts)
    }

    /// Those that were not cancelled, and so say how the service is doing.
    fn judged(&self) -> f64 {
        self.total(|row| row.attempts)
    }

    /// Retries and hedges that ended.
    pub fn retries(&self) -> f64 {
        self.total(ClientTally::all_retries)
    }

    /// Attempts that succeeded, which is also the number of calls that did.
    pub fn succeeded(&self) -> f64 {
        self.total(|row| row.succeeded)
    }

    /// Successful attempts / attempts that were not cancelled.
    pub fn success_rate(&self) -> f64 {
        share(self.succeeded(), self.judged())
    }

    /// The success rate of the worst-served client that sent anything.
    pub fn lowest_success_rate(&self) -> f64 {
        let active = self.clients.iter().filter(|row| row.attempts > 0);
        let rates = active.map(|row| share(row.succeeded.into(), row.attempts.into()));
        rates.reduce(f64::min).unwrap_or(0.0)
    }

    /// Retries / attempts.
    pub fn retry_ratio(&self) -> f64 {
        share(self.retries(), self.attempts())
    }

    /// Attempts / first attempts, and at least 1.
    pub fn amplification(&self) -> f64 {
        (self.attempts() / (self.attempts() - self.retries()).max(1.0)).max(1.0)
    }

    /// Successful retries / retries.
    pub fn retry_efficiency(&self) -> f64 {
        share(self.retries_succeeded.into(), self.retries())
    }

    /// Half the summed gap between each client's share of retries and of first attempts.
    pub fn fairness_gap(&self) -> f64 {
        let retries = self.retries();
        let firsts = self.attempts() - retries;
        if retries == 0.0 || firsts <= 0.0 {
            return 0.0;
        }
        let gap = |row: &ClientTally| {
            let own_firsts = row.all_attempts().saturating_sub(row.all_retries());
            (share(row.all_retries().into(), retries) - share(own_firsts.into(), firsts)).abs()
        };
        self.clients.iter().map(gap).sum::<f64>() / 2.0
    }

    /// The latency, in seconds, that 95% of attempts stayed under.
    pub fn p95_seconds(&self) -> f64 {
        self.latency.quantile(0.95)
    }

    /// Refused retries / retries asked for.
    pub fn refused_share(&self) -> f64 {
        let refused = f64::from(self.retries_refused);
        share(refused, refused + self.retries())
    }

    /// Attempts answered with an error / attempts that were not cancelled.
    pub fn failed_share(&self) -> f64 {
        let failed = self.judged() - self.succeeded() - f64::from(self.timed_out);
        share(failed, self.judged())
    }

    /// Attempts that timed out / attempts that were not cancelled.
    pub fn timed_out_share(&self) -> f64 {
        share(self.timed_out.into(), self.judged())
    }
}

#[inline]
fn grow(count: &mut u32, by: u32) {
    *count = count.saturating_add(by);
}

/// Clamped, because counts that came over the network need not add up.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        (part / whole).clamp(0.0, 1.0)
    } else {
        0.0
    }
}
