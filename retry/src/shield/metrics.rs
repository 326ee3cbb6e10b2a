//! A shield's snapshot, copied into the `metrics` facade, which has no way to ask for it.
//!
//! A snapshot takes the shield's lock. So a request that goes straight through takes one only if
//! the last has grown stale.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use metrics::{Counter, Gauge, counter, describe_counter, describe_gauge, gauge};

use super::{Shield, ShieldSnapshot};
use crate::guard::Guard;
use crate::sync::lock;
use crate::time::Time;

const STALE_AFTER: Duration = Duration::from_millis(100);

/// A series: its name, its description, and where a snapshot has it.
type Series<T> = (&'static str, &'static str, fn(&ShieldSnapshot) -> T);

const COUNTERS: [Series<u64>; 5] = [
    (
        "stormbreak_shield_held_total",
        "Requests that had to wait.",
        |it| it.held,
    ),
    (
        "stormbreak_shield_refused_total",
        "Requests refused for lack of room.",
        |it| it.refused,
    ),
    (
        "stormbreak_shield_expired_total",
        "Requests refused since their time was up.",
        |it| it.expired,
    ),
    (
        "stormbreak_shield_retries_forbidden_total",
        "Answers that forbade a retry.",
        |it| it.retries_forbidden,
    ),
    (
        "stormbreak_shield_calls_cut_short_total",
        "Calls that gave up rather than wait.",
        |it| it.calls_cut_short,
    ),
];

const GAUGES: [Series<f64>; 3] = [
    (
        "stormbreak_shield_in_flight",
        "Requests in service.",
        |it| it.in_flight.into(),
    ),
    (
        "stormbreak_shield_limit",
        "The most allowed in service.",
        |it| it.limit.map_or(f64::NAN, f64::from),
    ),
    ("stormbreak_shield_waiting", "Requests in the line.", |it| {
        it.waiting.into()
    }),
];

impl Shield {
    /// Records this shield and its clones in the [`metrics`] facade, with `name` as the label
    /// `shield`.
    ///
    /// Call it once, after installing the recorder. Every series then exists.
    ///
    /// `stormbreak_shield_requests_total` counts the requests that arrive. Each field of the
    /// [`ShieldSnapshot`] is a series too: `waiting` is the gauge `stormbreak_shield_waiting`,
    /// `refused` is the counter `stormbreak_shield_refused_total`, and so on.
    pub fn record_metrics(&self, name: &str) {
        let register = || Metrics::new(Handles::register(name));
        self.state
            .metrics
            .get_or_init(register)
            .copy(&self.state.guard);
    }
}

#[derive(Clone)]
struct Handles {
    requests: Counter,
    counters: [Counter; COUNTERS.len()],
    gauges: [Gauge; GAUGES.len()],
}

impl Handles {
    fn register(shield: &str) -> Self {
        let counter = |name: &'static str, about: &'static str| {
            describe_counter!(name, about);
            counter!(name, "shield" => shield.to_owned())
        };
        Self {
            requests: counter("stormbreak_shield_requests_total", "Requests that arrived."),
            counters: COUNTERS.map(|(name, about, _)| counter(name, about)),
            gauges: GAUGES.map(|(name, about, _)| {
                describe_gauge!(name, about);
                gauge!(name, "shield" => shield.to_owned())
            }),
        }
    }
}

pub(super) struct Metrics {
    handles: Handles,
    /// What has been added to each counter. Shields that share a name then add up.
    copied: Mutex<[u64; COUNTERS.len()]>,
    stale_at: AtomicU64,
    /// Whether requests were waiting at the last copy, which any request's end may change.
    has_line: AtomicBool,
}

impl Metrics {
    fn new(handles: Handles) -> Self {
        Self {
            handles,
            copied: Mutex::default(),
            stale_at: AtomicU64::new(0),
            has_line: AtomicBool::new(false),
        }
    }

    /// The same series, for a shield that has counted nothing.
    pub(super) fn afresh(&self) -> Self {
        Self::new(self.handles.clone())
    }

    pub(super) fn arrived(&self) {
        self.handles.requests.increment(1);
    }

    pub(super) fn follow(&self, guard: &Guard, is_trouble: bool, now: Time) {
        let renew = |at| (at <= now.as_nanos()).then(|| (now + STALE_AFTER).as_nanos());
        let is_stale = self.stale_at.fetch_update(Relaxed, Relaxed, renew).is_ok();
        if is_trouble || is_stale || self.has_line.load(Relaxed) {
            self.copy(guard);
        }
    }

    fn copy(&self, guard: &Guard) {
        // Held throughout, so that an older snapshot never overwrites a newer one.
        let mut copied = lock(&self.copied);
        let snapshot = guard.snapshot();
        self.has_line.store(snapshot.waiting > 0, Relaxed);
        let counters = self.handles.counters.iter().zip(COUNTERS);
        for ((counter, (.., read)), copied) in counters.zip(&mut *copied) {
            let total = read(&snapshot);
            counter.increment(total.saturating_sub(std::mem::replace(copied, total)));
        }
        for (gauge, (.., read)) in self.handles.gauges.iter().zip(GAUGES) {
            gauge.set(read(&snapshot));
        }
    }
}
