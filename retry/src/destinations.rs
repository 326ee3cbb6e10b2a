//! A policy's state for each host, in a map that cannot grow without bound.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, RwLock};

use crate::Policy;
use crate::sync::{read, write};

const CAPACITY: usize = 1024;

#[derive(Default)]
pub(crate) struct Destinations {
    /// Most clients call one host. It is never evicted, so calls borrow it and contend for nothing.
    first: OnceLock<Policy>,
    others: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    entries: BTreeMap<Box<str>, Entry>,
    /// Counts insertions. It stands in for a clock, which would cost more than the look-up.
    epoch: u64,
}

struct Entry {
    policy: Policy,
    last_used: AtomicU64,
}

impl Destinations {
    pub(crate) fn get(&self, name: &str) -> Option<Cow<'_, Policy>> {
        let first = self.first.get()?;
        if is_named(first, name) {
            return Some(Cow::Borrowed(first));
        }
        let table = read(&self.others);
        let entry = table.entries.get(name)?;
        if entry.last_used.load(Relaxed) != table.epoch {
            entry.last_used.store(table.epoch, Relaxed);
        }
        Some(Cow::Owned(entry.policy.clone()))
    }

    /// Keeps `fresh` unless another thread was first. `None` if the map is full of busy hosts.
    pub(crate) fn insert(&self, name: &str, fresh: Policy) -> Option<Cow<'_, Policy>> {
        let first = self.first.get_or_init(|| fresh.clone());
        if is_named(first, name) {
            return Some(Cow::Borrowed(first));
        }
        let mut table = write(&self.others);
        if table.entries.len() + 1 >= CAPACITY && !table.entries.contains_key(name) {
            let stalest = table.stalest_idle()?;
            table.entries.remove(&stalest);
        }
        let last_used = AtomicU64::new(table.epoch);
        table.epoch += 1;
        let entry = table.entries.entry(name.into()).or_insert(Entry {
            policy: fresh,
            last_used,
        });
        Some(Cow::Owned(entry.policy.clone()))
    }

    pub(crate) fn all(&self) -> Vec<Policy> {
        let table = read(&self.others);
        let others = table.entries.values().map(|entry| &entry.policy);
        self.first
            .get()
            .into_iter()
            .chain(others)
            .cloned()
            .collect()
    }
}

fn is_named(policy: &Policy, name: &str) -> bool {
    policy.shared.destination.as_deref() == Some(name)
}

impl Table {
    /// A host with calls under way stays, or they would miss updates and it would get two budgets.
    fn stalest_idle(&self) -> Option<Box<str>> {
        self.entries
            .iter()
            .filter(|(_, entry)| Arc::strong_count(&entry.policy.shared) == 1)
            .min_by_key(|(_, entry)| entry.last_used.load(Relaxed))
            .map(|(name, _)| name.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crawl_evicts_idle_hosts_and_keeps_busy_and_recent_ones() {
        let policy = Policy::default();
        policy.for_destination("first");
        let _busy = policy.for_destination("busy");
        let recent = Arc::downgrade(&policy.for_destination("recent").shared);
        for host in 0..CAPACITY + 50 {
            policy.for_destination(&host.to_string());
            policy.for_destination("recent");
        }
        let kept = policy.snapshot().destinations;
        assert_eq!(kept.len(), CAPACITY);
        assert!(kept.contains_key("busy") && !kept.contains_key("0"));
        assert!(recent.upgrade().is_some());
    }

    #[test]
    fn with_every_host_busy_a_new_one_uses_the_policys_own_state() {
        let policy = Policy::default();
        let hosts = (0..CAPACITY).map(|host| policy.for_destination(&host.to_string()));
        let _busy: Vec<_> = hosts.collect();
        let extra = policy.for_destination("extra");
        assert!(Arc::ptr_eq(&extra.shared, &policy.shared));
    }
}
