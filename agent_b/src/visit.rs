//! The record of one request, which is logged and counted exactly once, however it ends.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use metrics::Counter;
use stormbreak_measure::line::{self, RequestOutcome, micros};
use stormbreak_service::Metrics;
use stormbreak_service::log::Log;
use tokio::time::Instant;

/// Where one lane's requests are written down.
#[derive(Debug)]
pub(crate) struct Register {
    lane: String,
    log: Log,
    success: Counter,
    failure: Counter,
    queue_full: Counter,
    dropped: Counter,
    retries: Counter,
}

impl Register {
    pub(crate) fn new(lane: &str, log: &Log, metrics: &Metrics) -> Self {
        let requests = |outcome| {
            let labels = [("lane", lane), ("outcome", outcome)];
            metrics.counter(
                "stormbreak_backend_requests_total",
                "Requests that ended.",
                &labels,
            )
        };
        Self {
            lane: lane.to_owned(),
            log: log.clone(),
            success: requests("success"),
            failure: requests("failure"),
            queue_full: requests("queue_full"),
            dropped: requests("dropped"),
            retries: metrics.counter(
                "stormbreak_backend_retries_total",
                "Requests that ended and were marked as retries.",
                &[("lane", lane)],
            ),
        }
    }
}

/// What a request says about itself.
#[derive(Debug, Default)]
pub(crate) struct Label {
    pub(crate) call: Option<String>,
    pub(crate) attempt: Option<u32>,
}

impl Label {
    pub(crate) fn is_retry(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt > 1)
    }
}

/// One request. Dropping it writes it down.
#[derive(Debug)]
pub(crate) struct Visit {
    pub(crate) register: Arc<Register>,
    pub(crate) label: Label,
    pub(crate) arrived: Instant,
    pub(crate) queue_depth: usize,
    /// What came of it, and after how long. `None` while it is unfinished.
    pub(crate) end: Option<(RequestOutcome, Duration)>,
    pub(crate) abandoned: bool,
}

impl Drop for Visit {
    fn drop(&mut self) {
        let register = &*self.register;
        let unfinished = || (RequestOutcome::Dropped, self.arrived.elapsed());
        let (outcome, latency) = self.end.unwrap_or_else(unfinished);
        match outcome {
            RequestOutcome::Success => register.success.increment(1),
            RequestOutcome::Failure | RequestOutcome::RateLimited => register.failure.increment(1),
            RequestOutcome::QueueFull => register.queue_full.increment(1),
            RequestOutcome::Dropped => register.dropped.increment(1),
        }
        if self.label.is_retry() {
            register.retries.increment(1);
        }
        let line = line::Request {
            lane: Cow::Borrowed(&register.lane),
            call: self.label.call.as_deref().map(Cow::Borrowed),
            attempt: self.label.attempt,
            queue_depth: u32::try_from(self.queue_depth).unwrap_or(u32::MAX),
            latency_us: micros(latency),
            outcome,
            abandoned: self.abandoned,
        };
        register
            .log
            .write(register.log.timestamp(self.arrived), &line);
    }
}
