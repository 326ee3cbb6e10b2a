//! Settings together with the state that they keep.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use crate::budget::BudgetState;
use crate::gate::{SharedGate, Wakes};
use crate::hedge::HedgeState;
use crate::identity::Identity;
use crate::observe::Observers;
use crate::settings::resolved::Resolved;
use crate::sync::{read, write};
use crate::time::nanos;
use crate::{BudgetSnapshot, Event, GateSnapshot, Settings, SettingsError};

/// A limit in nanoseconds that is switched off.
pub(crate) const NO_LIMIT: u64 = u64::MAX;

/// Decides whether and when a call is retried.
///
/// A policy is a cheap handle, and its clones share one budget and one gate. Build it once and
/// keep it: a policy built for each call has a full budget each time. The HTTP adapters keep a
/// budget and a gate for each host; with closures, use one policy for each thing that you call.
#[derive(Clone)]
pub struct Policy {
    pub(crate) shared: Arc<Shared>,
}

#[derive(Default)]
pub(crate) struct Shared {
    settings: RwLock<Resolved>,
    // Copies of the settings that a successful call needs, so that it takes no lock.
    pub(crate) attempt_timeout: AtomicU64,
    pub(crate) deadline: AtomicU64,
    pub(crate) budget: BudgetState,
    pub(crate) gate: SharedGate,
    pub(crate) hedge: HedgeState,
    /// Shared with the policy's destinations, as are the observers.
    pub(crate) identity: Arc<Identity>,
    pub(crate) observers: Arc<Observers>,
    /// The host whose state this is, if it belongs to another policy.
    pub(crate) destination: Option<Box<str>>,
    #[cfg(any(feature = "__http", feature = "unstable"))]
    destinations: crate::destinations::Destinations<Policy>,
}

/// A policy's state at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// The budget's state.
    pub budget: BudgetSnapshot,
    /// The gate's state.
    pub gate: GateSnapshot,
    /// The budget and gate that the HTTP adapters keep for each `host` or `host:port`. Their
    /// calls show here, and not in the fields above.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "BTreeMap::is_empty"))]
    pub destinations: BTreeMap<String, Snapshot>,
}

impl Settings {
    /// A policy with these settings and fresh state.
    ///
    /// # Errors
    ///
    /// If a key is out of range. Nothing is checked later, and nothing panics.
    pub fn build(&self) -> Result<Policy, SettingsError> {
        Resolved::new(self).map(|settings| Policy::new(Shared::default(), settings))
    }
}

impl Policy {
    fn new(shared: Shared, settings: Resolved) -> Self {
        let shared = Arc::new(shared);
        let policy = Self { shared };
        let _nobody_waits_yet = policy.apply(settings);
        policy
    }

    /// Gives this policy and its clones a name, for their log events, spans and observers.
    ///
    /// A policy keeps the first name that it is given.
    ///
    /// ```
    /// let policy = stormbreak::Policy::default().named("orders");
    /// ```
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.shared.identity.name_once(name);
        self
    }

    /// Draws the jitter of this policy and its clones from `seed`, so that a test whose calls fail
    /// in the same order sees the same waits. Each call still has waits of its own.
    ///
    /// Leave it out in production, where replicas with one seed would retry in step.
    #[must_use]
    pub fn seeded(self, seed: u64) -> Self {
        self.shared.identity.seed(seed);
        self
    }

    /// Replaces the settings for every clone, calls under way included, and keeps the state.
    ///
    /// A key that `settings` leaves out goes back to its default. To change one key, start from
    /// [`settings`](Self::settings). A call under way keeps the deadline that it started with.
    ///
    /// # Errors
    ///
    /// If a key is out of range. The policy is then unchanged.
    ///
    /// ```
    /// let policy = stormbreak::Policy::default();
    /// policy.update(&policy.settings().max_attempts(5))?;
    /// # Ok::<(), stormbreak::SettingsError>(())
    /// ```
    pub fn update(&self, settings: &Settings) -> Result<(), SettingsError> {
        Resolved::new(settings).map(|settings| self.apply(settings).wake())
    }

    /// The settings in force, with every key filled in.
    pub fn settings(&self) -> Settings {
        self.resolved().settings()
    }

    /// The state of the budget and the gate.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            budget: self.shared.budget.snapshot(&self.resolved().budget),
            gate: self.shared.gate.snapshot(),
            destinations: self
                .destinations()
                .iter()
                .filter_map(|policy| {
                    let name = policy.shared.destination.as_deref()?;
                    Some((name.to_owned(), policy.snapshot()))
                })
                .collect(),
        }
    }

    /// Calls `observer` with each step of every call through this policy and its clones, from now
    /// on. Observers add up and cannot be removed, so do this once, at start-up.
    ///
    /// It runs on the calling task with no lock held, and should be quick.
    ///
    /// ```
    /// use stormbreak::{EventKind, Policy};
    ///
    /// let policy = Policy::default();
    /// policy.observe(|event| {
    ///     if let EventKind::Waiting { wait, .. } = event.kind() {
    ///         eprintln!("attempt {} failed; the next is in {wait:?}", event.attempt());
    ///     }
    /// });
    /// ```
    pub fn observe(&self, observer: impl Fn(&Event<'_>) + Send + Sync + 'static) {
        self.shared.observers.push(Box::new(observer));
    }

    /// The state kept for calls to `name`, under this policy's settings and observers.
    #[cfg(any(feature = "__http", feature = "unstable"))]
    pub(crate) fn for_destination(&self, name: &str) -> std::borrow::Cow<'_, Self> {
        let shared = &*self.shared;
        let host = shared.destinations.get(name).unwrap_or_else(|| {
            // Held until the new state is in the map, so that no update can miss it.
            let settings = read(&shared.settings);
            let fresh = Shared {
                identity: Arc::clone(&shared.identity),
                observers: Arc::clone(&shared.observers),
                destination: Some(name.into()),
                ..Shared::default()
            };
            shared
                .destinations
                .insert(name, Self::new(fresh, *settings))
        });
        // A host with calls under way stays, or they would miss updates and it would get two
        // budgets.
        let is_idle = |host: &Self| Arc::strong_count(&host.shared) == 1;
        shared.destinations.sweep_if_due(is_idle);
        host
    }

    pub(crate) fn destinations(&self) -> Vec<Self> {
        #[cfg(any(feature = "__http", feature = "unstable"))]
        return self.shared.destinations.all();
        #[cfg(not(any(feature = "__http", feature = "unstable")))]
        Vec::new()
    }

    #[inline]
    pub(crate) fn resolved(&self) -> Resolved {
        *read(&self.shared.settings)
    }

    /// Gives the held calls that the new settings release.
    fn apply(&self, settings: Resolved) -> Wakes {
        let shared = &*self.shared;
        let limit = |limit: Option<Duration>| limit.map_or(NO_LIMIT, nanos);
        // Held throughout, so that racing updates cannot leave a mix of both.
        let mut current = write(&shared.settings);
        *current = settings;
        shared
            .attempt_timeout
            .store(limit(settings.attempt_timeout), Relaxed);
        shared.deadline.store(limit(settings.deadline), Relaxed);
        shared.budget.configure(&settings.budget);
        shared.hedge.configure(settings.hedge);
        let mut released = shared.gate.configure(settings.gate);
        for destination in self.destinations() {
            released.append(destination.apply(settings));
        }
        released
    }
}

impl Default for Policy {
    /// `token-bucket` with 3 attempts, base 100 ms, cap 10 s and no timeouts.
    fn default() -> Self {
        Self::new(Shared::default(), Resolved::default())
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Policy").field(&self.resolved()).finish()
    }
}

#[cfg(all(test, feature = "__http"))]
mod tests {
    use super::*;
    use crate::destinations::CAPACITY;

    #[test]
    fn a_crawl_evicts_idle_hosts_and_keeps_busy_and_recent_ones() {
        let policy = Policy::default();
        policy.for_destination("first");
        let _busy = policy.for_destination("busy");
        let recent = Arc::downgrade(&policy.for_destination("recent").shared);
        let mut most = 0;
        for host in 0..2 * CAPACITY {
            policy.for_destination(&host.to_string());
            policy.for_destination("recent");
            most = most.max(policy.destinations().len());
        }
        assert_eq!(most, CAPACITY);
        let kept = policy.snapshot().destinations;
        assert!(kept.contains_key("busy") && !kept.contains_key("0"));
        assert!(recent.upgrade().is_some());
    }

    fn long_polls(policy: &Policy, hosts: usize) -> Vec<Policy> {
        let poll = |host| policy.for_destination(&format!("poll-{host}")).into_owned();
        (0..hosts).map(poll).collect()
    }

    #[test]
    fn idle_hosts_keep_their_own_state_beside_any_number_of_busy_ones() {
        for busy in [CAPACITY, 1100, 5000] {
            let policy = Policy::default();
            let _polls = long_polls(&policy, busy);
            let state = |name| Arc::downgrade(&policy.for_destination(name).shared);
            let (dead, healthy) = (state("dead"), state("healthy"));
            assert!(!dead.ptr_eq(&healthy));
            // Enough look-ups for several sweeps.
            let _more_polls = long_polls(&policy, busy + 200);
            assert!(dead.ptr_eq(&state("dead")) && healthy.ptr_eq(&state("healthy")));
            assert_eq!(policy.destinations().len(), busy + 202);
        }
    }

    #[test]
    fn the_hosts_of_a_rush_are_forgotten_though_no_new_host_comes() {
        for still_called in ["poll-0", "poll-1"] {
            let policy = Policy::default();
            drop(long_polls(&policy, 4000));
            assert_eq!(policy.destinations().len(), 4000);
            for _ in 0..500 {
                policy.for_destination(still_called);
            }
            let kept = policy.snapshot().destinations;
            assert!(kept.len() <= CAPACITY && kept.contains_key(still_called));
        }
    }
}
