//! One lane's Prometheus figures.

use metrics::{Counter, Gauge};
use stormbreak::StopReason;
use stormbreak_measure::line::{AttemptOutcome, CallOutcome};
use stormbreak_service::Metrics;

#[derive(Debug)]
pub(crate) struct Meters {
    pub(crate) in_flight: Gauge,
    retries: Counter,
    calls: [(CallOutcome, Counter); 4],
    attempts: [(AttemptOutcome, Counter); 7],
    stops: Vec<(StopReason, Counter)>,
}

impl Meters {
    /// Every series starts at 0, since `rate()` cannot see a counter's first step otherwise.
    pub(crate) fn new(metrics: &Metrics, mode: &str) -> Self {
        let labels = [("mode", mode)];
        let counter = |name, help, label| metrics.counter(name, help, &[("mode", mode), label]);
        let call = |outcome| {
            let name = "stormbreak_caller_calls_total";
            counter(name, "Calls that ended.", ("outcome", outcome))
        };
        let attempt = |outcome| {
            let name = "stormbreak_caller_attempts_total";
            counter(name, "Attempts that ended.", ("outcome", outcome))
        };
        let stop = |&reason: &StopReason| {
            let name = "stormbreak_caller_stops_total";
            let help = "Failed calls, by why retrying stopped.";
            (reason, counter(name, help, ("reason", reason.as_str())))
        };
        Self {
            in_flight: metrics.gauge(
                "stormbreak_caller_calls_in_flight",
                "Calls running.",
                &labels,
            ),
            retries: metrics.counter(
                "stormbreak_caller_retries_total",
                "Retries and hedges that ended.",
                &labels,
            ),
            calls: [
                (CallOutcome::Success, call("success")),
                (CallOutcome::Failure, call("failure")),
                (CallOutcome::Local, call("local")),
                (CallOutcome::Cancelled, call("cancelled")),
            ],
            attempts: [
                (AttemptOutcome::Success, attempt("success")),
                (AttemptOutcome::Failure, attempt("failure")),
                (AttemptOutcome::QueueFull, attempt("queue_full")),
                (AttemptOutcome::TimedOut, attempt("timed_out")),
                (AttemptOutcome::Connection, attempt("connection")),
                (AttemptOutcome::Local, attempt("local")),
                (AttemptOutcome::Cancelled, attempt("cancelled")),
            ],
            stops: StopReason::ALL.iter().map(stop).collect(),
        }
    }

    pub(crate) fn attempt_ended(&self, number: u32, outcome: AttemptOutcome) {
        count(&self.attempts, outcome);
        self.retries.increment((number > 1).into());
    }

    pub(crate) fn call_ended(&self, outcome: CallOutcome, stop: Option<StopReason>) {
        count(&self.calls, outcome);
        stop.into_iter()
            .for_each(|reason| count(&self.stops, reason));
    }
}

fn count<K: PartialEq>(counters: &[(K, Counter)], key: K) {
    if let Some((_, counter)) = counters.iter().find(|(known, _)| *known == key) {
        counter.increment(1);
    }
}
