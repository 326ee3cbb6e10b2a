//! A policy's state for each host.
//!
//! A busy host is never forgotten, and idle ones go in batches, the least recently used first. So
//! the map holds at most [`CAPACITY`] hosts, plus those that were busy at the last sweep and an
//! eighth as many again.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{OnceLock, RwLock};

use crate::sync::{read, write};

/// Up to this many hosts, none is forgotten.
pub(crate) const CAPACITY: usize = 1024;
/// A sweep visits every host, so sweeps are spaced to cost each look-up no more than this.
const VISITS_PER_LOOK_UP: usize = 8;
/// What a sweep leaves, so that the hosts which come before the next one still fit.
const IDLE_KEPT: usize = CAPACITY - CAPACITY / VISITS_PER_LOOK_UP;

#[derive(Default)]
pub(crate) struct Destinations<T> {
    /// Most clients call one host. It is never evicted, so calls borrow it and contend for nothing.
    first: OnceLock<(Box<str>, T)>,
    others: RwLock<Table<T>>,
    /// Zero while no sweep is planned, so that look-ups only read it.
    look_ups_until_sweep: AtomicUsize,
}

#[derive(Default)]
struct Table<T> {
    entries: BTreeMap<Box<str>, Entry<T>>,
    /// Counts insertions and sweeps, in place of a clock, which would cost more than the look-up.
    epoch: u64,
}

struct Entry<T> {
    state: T,
    last_used: AtomicU64,
}

impl<T> Table<T> {
    fn is_crowded(&self) -> bool {
        // The first host is kept outside the table.
        self.entries.len() + 1 > CAPACITY
    }

    fn sweep(&mut self, is_idle: fn(&T) -> bool) {
        self.epoch += 1;
        let mut idle: Vec<_> = (self.entries.iter())
            .filter(|(_, entry)| is_idle(&entry.state))
            .map(|(name, entry)| (entry.last_used.load(Relaxed), name))
            .collect();
        let Some(excess) = idle.len().checked_sub(IDLE_KEPT) else {
            return;
        };
        idle.select_nth_unstable(excess);
        let stalest = idle[..excess].iter().map(|&(_, name)| name.clone());
        for name in stalest.collect::<Vec<_>>() {
            self.entries.remove(&name);
        }
    }
}

impl<T: Clone> Destinations<T> {
    pub(crate) fn get(&self, name: &str) -> Option<Cow<'_, T>> {
        let (first_name, first) = self.first.get()?;
        if **first_name == *name {
            return Some(Cow::Borrowed(first));
        }
        let table = read(&self.others);
        let entry = table.entries.get(name)?;
        if entry.last_used.load(Relaxed) != table.epoch {
            entry.last_used.store(table.epoch, Relaxed);
        }
        Some(Cow::Owned(entry.state.clone()))
    }

    /// Keeps `fresh` unless another thread was first.
    pub(crate) fn insert(&self, name: &str, fresh: T) -> Cow<'_, T> {
        let (first_name, first) = self.first.get_or_init(|| (name.into(), fresh.clone()));
        if **first_name == *name {
            return Cow::Borrowed(first);
        }
        let mut table = write(&self.others);
        let last_used = AtomicU64::new(table.epoch);
        table.epoch += 1;
        let entry = table.entries.entry(name.into()).or_insert(Entry {
            state: fresh,
            last_used,
        });
        let state = entry.state.clone();
        if table.is_crowded() {
            self.look_ups_until_sweep.fetch_max(1, Relaxed);
        }
        Cow::Owned(state)
    }

    /// Follows every look-up, so that the map shrinks after a rush even if no new host comes.
    pub(crate) fn sweep_if_due(&self, is_idle: fn(&T) -> bool) {
        let countdown = &self.look_ups_until_sweep;
        if countdown.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) != Ok(1) {
            return;
        }
        let mut table = write(&self.others);
        if table.is_crowded() {
            table.sweep(is_idle);
            countdown.store(table.entries.len() / VISITS_PER_LOOK_UP, Relaxed);
        }
    }

    pub(crate) fn all(&self) -> Vec<T> {
        let table = read(&self.others);
        let others = table.entries.values().map(|entry| &entry.state);
        let first = self.first.get().map(|(_, first)| first);
        first.into_iter().chain(others).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_crawl_visits_few_hosts_for_each_new_one_however_many_are_busy() {
        const HOSTS: usize = 30_000;
        thread_local!(static VISITS: Cell<usize> = const { Cell::new(0) });
        // With the second, a sweep leaves the table one short of crowded.
        for busy in [0, CAPACITY - IDLE_KEPT, HOSTS] {
            VISITS.set(0);
            let hosts = Destinations::default();
            for host in 0..HOSTS {
                hosts.insert(&host.to_string(), host >= busy);
                hosts.sweep_if_due(|&idle| {
                    VISITS.set(VISITS.get() + 1);
                    idle
                });
            }
            assert!(hosts.all().len() <= CAPACITY + busy + busy / 8, "{busy}");
            assert!(VISITS.get() <= 10 * HOSTS, "{busy}: {}", VISITS.get());
        }
    }
}
