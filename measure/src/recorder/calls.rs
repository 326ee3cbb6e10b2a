//! Counts and latencies of ended calls, for the lane and for each client.

use hdrhistogram::Histogram;
use stormbreak::StopReason;

use crate::event::Outcome;
use crate::statistics::ratio;
use crate::summary::{ClientSummary, ModeSummary, Percentiles};

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    calls: u64,
    succeeded: u64,
    first_attempts: u64,
    retries: u64,
}

impl Counts {
    #[inline]
    fn add(&mut self, attempts: u32, succeeded: bool) {
        self.calls += 1;
        self.succeeded += u64::from(succeeded);
        self.first_attempts += u64::from(attempts.min(1));
        self.retries += u64::from(attempts.saturating_sub(1));
    }

    fn attempts(&self) -> u64 {
        self.first_attempts + self.retries
    }
}

/// How attempts ended.
#[derive(Clone, Copy, Debug, Default)]
struct Endings {
    successes: u64,
    successful_retries: u64,
    any_cancelled: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Calls {
    all: Counts,
    clients: Vec<(String, Counts)>,
    /// Calls that succeeded and made several attempts.
    successes_after_retries: u64,
    endings: Endings,
    most_attempts: u32,
    stops: Vec<(StopReason, u64)>,
    latency: Latencies,
    failure_latency: Latencies,
}

impl Calls {
    pub(super) fn new(clients: &[String]) -> Self {
        let clients = clients.iter().map(|name| (name.clone(), Counts::default()));
        Self {
            all: Counts::default(),
            clients: clients.collect(),
            successes_after_retries: 0,
            endings: Endings::default(),
            most_attempts: 0,
            stops: (StopReason::ALL.iter().map(|&reason| (reason, 0))).collect(),
            latency: Latencies::new(),
            failure_latency: Latencies::new(),
        }
    }

    pub(super) fn any(&self) -> bool {
        self.all.calls > 0
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        hop: u32,
        attempts: u32,
        succeeded: bool,
        latency: u64,
        stop: Option<StopReason>,
    ) {
        self.all.add(attempts, succeeded);
        if let Some((_, counts)) = self.clients.get_mut(hop as usize) {
            counts.add(attempts, succeeded);
        }
        self.most_attempts = self.most_attempts.max(attempts);
        if succeeded {
            self.successes_after_retries += u64::from(attempts > 1);
            self.latency.add(latency);
            return;
        }
        self.failure_latency.add(latency);
        if let Some((_, count)) = self
            .stops
            .iter_mut()
            .find(|(reason, _)| Some(*reason) == stop)
        {
            *count += 1;
        }
    }

    #[inline]
    pub(super) fn attempt_ended(&mut self, attempt: u32, outcome: Outcome) {
        let (endings, succeeded) = (&mut self.endings, outcome == Outcome::Success);
        endings.successes += u64::from(succeeded);
        endings.successful_retries += u64::from(succeeded && attempt > 1);
        endings.any_cancelled |= outcome == Outcome::Cancelled;
    }

    /// A hedged call may be won by its first attempt, which only that attempt's end shows. Calls
    /// stand in where a log lacks some of those.
    fn successful_retries(&self) -> u64 {
        let (endings, by_calls) = (self.endings, self.successes_after_retries);
        match endings.any_cancelled || endings.successes == self.all.succeeded {
            true => endings.successful_retries.min(by_calls),
            false => by_calls,
        }
    }

    pub(super) fn fill(&self, summary: &mut ModeSummary) {
        let all = &self.all;
        summary.calls = Some(all.calls as f64);
        summary.succeeded = Some(all.succeeded as f64);
        summary.attempts = Some(all.attempts() as f64);
        summary.success_rate = ratio(all.succeeded, all.calls);
        summary.amplification = ratio(all.attempts(), all.calls);
        summary.most_attempts = Some(self.most_attempts.into());
        summary.latency_ms = self.latency.percentiles();
        summary.failure_latency_ms = self.failure_latency.percentiles();
        summary.retry_efficiency = ratio(self.successful_retries(), all.retries);
        summary.fairness_gap = self.fairness_gap();
        summary.stop_reasons = (self.stops.iter())
            .map(|&(reason, count)| (reason.as_str().to_owned(), count as f64))
            .collect();
        summary.clients = (self.clients.iter())
            .map(|(name, counts)| ClientSummary {
                name: name.clone(),
                calls: Some(counts.calls as f64),
                success_rate: ratio(counts.succeeded, counts.calls),
                amplification: ratio(counts.attempts(), counts.calls),
            })
            .collect();
    }

    fn fairness_gap(&self) -> Option<f64> {
        if self.all.retries == 0 {
            return None;
        }
        let mut gaps = 0.0;
        for (_, client) in &self.clients {
            let of_retries = ratio(client.retries, self.all.retries)?;
            let of_first_attempts = ratio(client.first_attempts, self.all.first_attempts)?;
            gaps += (of_retries - of_first_attempts).abs();
        }
        Some(gaps / 2.0)
    }
}

/// Latencies in microseconds, to three significant digits.
#[derive(Clone, Debug)]
struct Latencies {
    histogram: Histogram<u64>,
    longest: u64,
}

impl Latencies {
    fn new() -> Self {
        Self {
            histogram: Histogram::new(3).expect("three digits is a precision that it supports"),
            longest: 0,
        }
    }

    #[inline]
    fn add(&mut self, nanos: u64) {
        let micros = nanos / 1_000;
        self.longest = self.longest.max(micros);
        // The histogram grows to fit, and only refuses values far above u64::MAX / 1000.
        let _ = self.histogram.record(micros);
    }

    fn percentiles(&self) -> Percentiles {
        // The histogram answers with a bucket's upper edge, which no call need have reached.
        let at = |quantile| {
            let micros = self.histogram.value_at_quantile(quantile).min(self.longest);
            (!self.histogram.is_empty()).then_some(micros as f64 / 1e3)
        };
        Percentiles {
            p50: at(0.5),
            p95: at(0.95),
            p99: at(0.99),
            p999: at(0.999),
        }
    }
}
