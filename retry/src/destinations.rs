//! A policy's state for each host, in a map that cannot grow without bound.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, RwLock};

use crate::sync::{read, write};

pub(crate) const CAPACITY: usize = 1024;

#[derive(Default)]
pub(crate) struct Destinations<T> {
    /// Most clients call one host. It is never evicted, so calls borrow it and contend for nothing.
    first: OnceLock<(Box<str>, T)>,
    others: RwLock<Table<T>>,
}

#[derive(Default)]
struct Table<T> {
    entries: BTreeMap<Box<str>, Entry<T>>,
    /// Counts insertions. It stands in for a clock, which would cost more than the look-up.
    epoch: u64,
}

struct Entry<T> {
    state: T,
    last_used: AtomicU64,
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

    /// Keeps `fresh` unless another thread was first. `None` if the map is full of busy hosts.
    pub(crate) fn insert(
        &self,
        name: &str,
        fresh: T,
        is_idle: fn(&T) -> bool,
    ) -> Option<Cow<'_, T>> {
        let (first_name, first) = self.first.get_or_init(|| (name.into(), fresh.clone()));
        if **first_name == *name {
            return Some(Cow::Borrowed(first));
        }
        let mut table = write(&self.others);
        if table.entries.len() + 1 >= CAPACITY && !table.entries.contains_key(name) {
            let idle = table
                .entries
                .iter()
                .filter(|(_, entry)| is_idle(&entry.state));
            let stalest = idle
                .min_by_key(|(_, entry)| entry.last_used.load(Relaxed))?
                .0
                .clone();
            table.entries.remove(&stalest);
        }
        let last_used = AtomicU64::new(table.epoch);
        table.epoch += 1;
        let entry = table.entries.entry(name.into()).or_insert(Entry {
            state: fresh,
            last_used,
        });
        Some(Cow::Owned(entry.state.clone()))
    }

    pub(crate) fn all(&self) -> Vec<T> {
        let table = read(&self.others);
        let others = table.entries.values().map(|entry| &entry.state);
        let first = self.first.get().map(|(_, first)| first);
        first.into_iter().chain(others).cloned().collect()
    }
}
