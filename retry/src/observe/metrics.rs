//! Counters and histograms for the `metrics` facade.

use std::sync::atomic::Ordering::Relaxed;

use metrics::{Counter, Histogram, Unit, counter, describe_counter, describe_histogram, histogram};

use super::gauges::Gauges;
use super::{Event, EventKind};
use crate::{Policy, StopReason};

impl Policy {
    /// Records this policy's calls in the [`metrics`] facade, with `name` as the label `policy`.
    /// A policy that has no [name](Self::named) yet takes this one.
    ///
    /// Call it once, after installing the recorder. Every series then exists.
    ///
    /// | Counter | Counts |
    /// | --- | --- |
    /// | `stormbreak_calls_total` | calls begun |
    /// | `stormbreak_attempts_total` | attempts sent, first ones included |
    /// | `stormbreak_retries_total` | attempts after a call's first, hedges included |
    /// | `stormbreak_hedges_total` | attempts sent beside a slow one |
    /// | `stormbreak_holds_total` | attempts that the gate made wait |
    /// | `stormbreak_refusals_total` | calls ended by the budget or the gate, as `by` says |
    /// | `stormbreak_successes_total` | calls that succeeded |
    /// | `stormbreak_stops_total` | calls that failed, by [`reason`](StopReason::as_str) |
    /// | `stormbreak_drops_total` | calls that their caller dropped |
    ///
    /// | Histogram | Times |
    /// | --- | --- |
    /// | `stormbreak_call_duration_seconds` | calls that succeeded or failed, waits included |
    /// | `stormbreak_attempt_duration_seconds` | attempts that returned or were cut off |
    /// | `stormbreak_wait_duration_seconds` | waits before retries |
    ///
    /// | Gauge | Of the policy and its hosts |
    /// | --- | --- |
    /// | `stormbreak_budget_tokens` | the fewest tokens left, or NaN if the budget has none |
    /// | `stormbreak_gate_limit` | the lowest limit on attempts in flight, or NaN if none is set |
    /// | `stormbreak_gate_waiting` | calls in the gates' lines |
    /// | `stormbreak_gates_closed` | gates that are probing or refusing |
    pub fn record_metrics(&self, name: &str) {
        self.shared.identity.name_once(name);
        self.shared.observers.want_latencies.store(true, Relaxed);
        let (counters, histograms) = (Counters::register(name), Histograms::register(name));
        let gauges = Gauges::register(name, self);
        self.observe(move |event| {
            counters.count(event);
            histograms.record(event);
            gauges.follow(event);
        });
    }
}

struct Histograms {
    calls: Histogram,
    attempts: Histogram,
    waits: Histogram,
}

impl Histograms {
    fn register(policy: &str) -> Self {
        let register = |name: &'static str, about: &'static str| {
            describe_histogram!(name, Unit::Seconds, about);
            histogram!(name, "policy" => policy.to_owned())
        };
        Self {
            calls: register("stormbreak_call_duration_seconds", "Whole calls."),
            attempts: register("stormbreak_attempt_duration_seconds", "Single attempts."),
            waits: register("stormbreak_wait_duration_seconds", "Waits before retries."),
        }
    }

    fn record(&self, event: &Event<'_>) {
        match (event.kind, event.period.map(|(from, to)| to.since(from))) {
            (EventKind::Finished { .. }, Some(took)) => self.calls.record(took),
            (EventKind::AttemptEnded { .. }, Some(took)) => self.attempts.record(took),
            (EventKind::Waiting { wait }, _) => self.waits.record(wait),
            _ => {}
        }
    }
}

struct Counters {
    calls: Counter,
    attempts: Counter,
    retries: Counter,
    hedges: Counter,
    holds: Counter,
    drops: Counter,
    budget_refusals: Counter,
    gate_refusals: Counter,
    successes: Counter,
    stops: Vec<(StopReason, Counter)>,
}

impl Counters {
    fn register(policy: &str) -> Self {
        let register = |name: &'static str, about: &'static str, label: Option<(_, &str)>| {
            describe_counter!(name, about);
            let labels: Vec<(&'static str, String)> = [Some(("policy", policy)), label]
                .into_iter()
                .flatten()
                .map(|(key, value)| (key, value.to_owned()))
                .collect();
            counter!(name, &labels)
        };
        let refusals = |by| {
            let about = "Calls ended by the budget or the gate.";
            register("stormbreak_refusals_total", about, Some(("by", by)))
        };
        let stops = |&reason: &StopReason| {
            let label = Some(("reason", reason.as_str()));
            let counter = register("stormbreak_stops_total", "Calls that failed.", label);
            (reason, counter)
        };
        Self {
            calls: register("stormbreak_calls_total", "Calls begun.", None),
            attempts: register("stormbreak_attempts_total", "Attempts sent.", None),
            retries: register("stormbreak_retries_total", "Retries sent.", None),
            hedges: register("stormbreak_hedges_total", "Hedges sent.", None),
            drops: register("stormbreak_drops_total", "Calls dropped.", None),
            holds: register("stormbreak_holds_total", "Attempts held at the gate.", None),
            budget_refusals: refusals("budget"),
            gate_refusals: refusals("gate"),
            successes: register("stormbreak_successes_total", "Calls that succeeded.", None),
            stops: StopReason::ALL.iter().map(stops).collect(),
        }
    }

    fn count(&self, event: &Event<'_>) {
        match event.kind {
            EventKind::Started => self.calls.increment(1),
            EventKind::Held => self.holds.increment(1),
            EventKind::AttemptStarted => {
                self.attempts.increment(1);
                if event.attempt > 1 {
                    self.retries.increment(1);
                }
            }
            EventKind::Finished { stop: None } => self.successes.increment(1),
            EventKind::Finished { stop: Some(reason) } => self.count_stop(reason),
            EventKind::Hedged => self.hedges.increment(1),
            EventKind::Dropped => self.drops.increment(1),
            EventKind::AttemptEnded { .. }
            | EventKind::AttemptCancelled
            | EventKind::Waiting { .. } => {}
        }
    }

    fn count_stop(&self, reason: StopReason) {
        match reason {
            StopReason::BudgetExhausted => self.budget_refusals.increment(1),
            StopReason::GateFull | StopReason::Shed | StopReason::CircuitOpen => {
                self.gate_refusals.increment(1)
            }
            _ => {}
        }
        if let Some((_, stops)) = self.stops.iter().find(|(known, _)| *known == reason) {
            stops.increment(1);
        }
    }
}
