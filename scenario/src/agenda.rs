//! Things that come due, earliest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::Nanos;

/// A queue of ids by due time. Ids that are due together come out lowest first.
#[derive(Clone, Debug, Default)]
pub struct Agenda {
    /// Time and id as one integer, which compares without a branch, where a pair does not.
    heap: BinaryHeap<Reverse<u128>>,
}

#[inline]
fn unpack(entry: &Reverse<u128>) -> (Nanos, u64) {
    ((entry.0 >> 64) as Nanos, entry.0 as u64)
}

impl Agenda {
    /// Adds `id`, due `at`.
    #[inline]
    pub fn add(&mut self, at: Nanos, id: u64) {
        self.heap
            .push(Reverse(u128::from(at) << 64 | u128::from(id)));
    }

    /// The earliest time and its id.
    #[inline]
    pub fn first(&self) -> Option<(Nanos, u64)> {
        self.heap.peek().map(unpack)
    }

    /// Takes out the earliest.
    #[inline]
    pub fn take_first(&mut self) -> Option<(Nanos, u64)> {
        self.heap.pop().as_ref().map(unpack)
    }

    /// How many entries there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.heap.len()
    }

    /// Drops the entries whose id `keep` refuses.
    pub fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        self.heap.retain(|entry| keep(unpack(entry).1));
    }
}
