//! Gauges of budget and gate for the `metrics` facade, which has no way to ask for them.
//!
//! Reading them takes every host's locks. So a healthy call reads them only if they have grown
//! stale, and of the events in trouble one does for as many as there are hosts.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::Duration;

use metrics::{Gauge, describe_gauge, gauge};

use super::{Event, EventKind};
use crate::Policy;
use crate::policy::Shared;

const STALE_AFTER: Duration = Duration::from_millis(100);
/// Up to this many hosts are read at every event in trouble, so that their gauges are exact.
const FEW_HOSTS: usize = 8;

pub(super) struct Gauges {
    /// Weak, since the policy owns its observers.
    policy: Weak<Shared>,
    tokens: Gauge,
    limit: Gauge,
    waiting: Gauge,
    closed: Gauge,
    stale_at: AtomicU64,
    events_to_skip: AtomicUsize,
    /// Whether a gate was in the way at the last reading, which any call's end may change.
    in_trouble: AtomicBool,
}

impl Gauges {
    pub(super) fn register(name: &str, policy: &Policy) -> Self {
        let register = |series: &'static str, about: &'static str| {
            describe_gauge!(series, about);
            gauge!(series, "policy" => name.to_owned())
        };
        let gauges = Self {
            policy: Arc::downgrade(&policy.shared),
            tokens: register("stormbreak_budget_tokens", "Tokens in the emptiest budget."),
            limit: register("stormbreak_gate_limit", "The lowest limit of a gate."),
            waiting: register("stormbreak_gate_waiting", "Calls held at a gate."),
            closed: register("stormbreak_gates_closed", "Gates probing or refusing."),
            stale_at: AtomicU64::new(0),
            events_to_skip: AtomicUsize::new(0),
            in_trouble: AtomicBool::new(false),
        };
        gauges.read();
        gauges
    }

    pub(super) fn follow(&self, event: &Event<'_>) {
        let is_trouble = match event.kind {
            EventKind::Held | EventKind::Waiting { .. } | EventKind::Dropped => true,
            EventKind::Finished { stop } => {
                stop.is_some_and(|reason| reason != crate::StopReason::NotRetryable)
                    || event.attempt > 1
                    || self.in_trouble.load(Relaxed)
            }
            _ => return,
        };
        let skip = |events: usize| events.checked_sub(1);
        let is_due =
            is_trouble && (self.events_to_skip.fetch_update(Relaxed, Relaxed, skip)).is_err();
        let is_stale = event.period.is_some_and(|(_, now)| {
            let renew = |at| (at <= now.as_nanos()).then(|| (now + STALE_AFTER).as_nanos());
            self.stale_at.fetch_update(Relaxed, Relaxed, renew).is_ok()
        });
        if is_due || is_stale {
            self.read();
        }
    }

    fn read(&self) {
        let Some(shared) = self.policy.upgrade() else {
            return;
        };
        let policy = Policy { shared };
        let (rule, hosts) = (policy.resolved().budget, policy.destinations());
        self.events_to_skip.store(hosts.len() / FEW_HOSTS, Relaxed);
        // `f64::min` passes over NaN.
        let (mut tokens, mut limit, mut waiting, mut closed) = (f64::NAN, f64::NAN, 0.0, 0.0);
        for host in hosts.iter().chain([&policy]) {
            let (budget, gate) = (
                host.shared.budget.snapshot(&rule),
                host.shared.gate.snapshot(),
            );
            tokens = tokens.min(budget.tokens.unwrap_or(f64::NAN));
            limit = limit.min(gate.limit.map_or(f64::NAN, f64::from));
            waiting += f64::from(gate.waiting);
            closed += f64::from(gate.closed);
        }
        self.in_trouble.store(waiting + closed > 0.0, Relaxed);
        self.tokens.set(tokens);
        self.limit.set(limit);
        self.waiting.set(waiting);
        self.closed.set(closed);
    }
}
