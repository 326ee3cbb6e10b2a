//! Counters for the `metrics` facade.

use metrics::{Counter, counter, describe_counter};

use super::{Event, EventKind};
use crate::{Policy, StopReason};

impl Policy {
    /// Counts this policy's calls in the [`metrics`] facade, with `name` as the label `policy`.
    ///
    /// Call it once, after installing the recorder. Every series then exists, at zero.
    ///
    /// | Counter | Counts |
    /// | --- | --- |
    /// | `stormbreak_calls_total` | calls begun |
    /// | `stormbreak_attempts_total` | attempts sent, first ones included |
    /// | `stormbreak_retries_total` | attempts after a call's first |
    /// | `stormbreak_holds_total` | attempts that the gate made wait |
    /// | `stormbreak_refusals_total` | calls ended by the budget or the gate, as `by` says |
    /// | `stormbreak_successes_total` | calls that succeeded |
    /// | `stormbreak_stops_total` | calls that failed, by [`reason`](StopReason::as_str) |
    pub fn record_metrics(&self, name: &str) {
        let counters = Counters::register(name);
        self.observe(move |event| counters.count(event));
    }
}

struct Counters {
    calls: Counter,
    attempts: Counter,
    retries: Counter,
    holds: Counter,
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
            EventKind::AttemptEnded { .. } | EventKind::Waiting { .. } => {}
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
