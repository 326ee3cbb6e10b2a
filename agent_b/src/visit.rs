//! The record of one request, which is logged and counted exactly once, however it ends.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use metrics::Counter;
use stormbreak_measure::line::{self, RequestOutcome, micros};
use stormbreak_scenario::CallKey;
use stormbreak_service::Metrics;
use stormbreak_service::log::Log;
use stormbreak_service::wire::LaneStatus;
use tokio::time::Instant;

use crate::upstream::Errand;

/// Where one lane's requests are written down.
#[derive(Debug)]
pub(crate) struct Register {
    lane: String,
    /// The service's name, where there are several.
    service: Option<String>,
    log: Log,
    success: Counter,
    failure: Counter,
    queue_full: Counter,
    rate_limited: Counter,
    dropped: Counter,
    retries: Counter,
    totals: Totals,
}

/// Requests count when they arrive, unlike in `/metrics`, so that a page can draw a wave as it hits.
#[derive(Debug, Default)]
struct Totals {
    requests: AtomicU64,
    retries: AtomicU64,
    failed: AtomicU64,
}

impl Register {
    pub(crate) fn new(lane: &str, service: Option<&str>, log: &Log, metrics: &Metrics) -> Self {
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
            service: service.map(str::to_owned),
            totals: Totals::default(),
            log: log.clone(),
            success: requests("success"),
            failure: requests("failure"),
            queue_full: requests("queue_full"),
            rate_limited: requests("rate_limited"),
            dropped: requests("dropped"),
            retries: metrics.counter(
                "stormbreak_backend_retries_total",
                "Requests that ended and were marked as retries.",
                &[("lane", lane)],
            ),
        }
    }

    /// What has arrived so far, and how much of it has failed.
    pub(crate) fn totals(&self) -> LaneStatus {
        LaneStatus {
            requests: self.totals.requests.load(Ordering::Relaxed),
            retries: self.totals.retries.load(Ordering::Relaxed),
            failed: self.totals.failed.load(Ordering::Relaxed),
            ..LaneStatus::default()
        }
    }

    /// Only a service among several is asked for its totals.
    fn count(&self, total: &AtomicU64, counts: bool) {
        if counts && self.service.is_some() {
            total.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// What a request says about itself.
#[derive(Debug, Default)]
pub(crate) struct Label {
    pub(crate) call: Option<String>,
    pub(crate) attempt: Option<u32>,
    /// The client or service that sent it.
    pub(crate) caller: Option<String>,
    pub(crate) key: Option<CallKey>,
    /// From when a caller that goes is taken to have timed out, and not to have hedged.
    pub(crate) cutoff: Option<Instant>,
    /// The request itself, if it is to be passed on.
    pub(crate) errand: Option<Arc<Errand>>,
}

impl Label {
    pub(crate) fn is_retry(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt > 1)
    }
}

/// One request. Dropping it writes it down.
#[derive(Debug)]
pub(crate) struct Visit {
    register: Arc<Register>,
    pub(crate) label: Label,
    arrived: Instant,
    /// What it found when it arrived.
    pub(crate) queue_depth: Option<usize>,
    /// What came of it, and when its answer is due. `None` while it is unfinished.
    pub(crate) end: Option<(RequestOutcome, Instant)>,
    pub(crate) abandoned: bool,
    pub(crate) backlog: bool,
}

impl Visit {
    pub(crate) fn begin(register: &Arc<Register>, label: Label, arrived: Instant) -> Self {
        register.count(&register.totals.requests, true);
        register.count(&register.totals.retries, label.is_retry());
        Self {
            register: register.clone(),
            label,
            arrived,
            queue_depth: None,
            end: None,
            abandoned: false,
            backlog: false,
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let register = &*self.register;
        let now = Instant::now();
        let (outcome, due) = self.end.unwrap_or((RequestOutcome::Dropped, now));
        let latency = due.min(now).saturating_duration_since(self.arrived);
        match outcome {
            RequestOutcome::Success => register.success.increment(1),
            RequestOutcome::Failure => register.failure.increment(1),
            RequestOutcome::RateLimited => register.rate_limited.increment(1),
            RequestOutcome::QueueFull => register.queue_full.increment(1),
            RequestOutcome::Dropped => register.dropped.increment(1),
        }
        let has_failed = !matches!(outcome, RequestOutcome::Success | RequestOutcome::Dropped);
        register.count(&register.totals.failed, has_failed);
        if self.label.is_retry() {
            register.retries.increment(1);
        }
        let line = line::Request {
            lane: Cow::Borrowed(&register.lane),
            call: self.label.call.as_deref().map(Cow::Borrowed),
            attempt: self.label.attempt,
            queue_depth: u32::try_from(self.queue_depth.unwrap_or(0)).unwrap_or(u32::MAX),
            latency_us: micros(latency),
            outcome,
            abandoned: self.abandoned,
            backlog: self.backlog,
        };
        let ends = |service| line::Ends::new(self.label.caller.as_deref(), service);
        let (log, hop) = (&register.log, register.service.as_deref().map(ends));
        log.write_on(log.timestamp(self.arrived), hop, line);
    }
}
