//! Tells retries from calls by a request id.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

/// At least this many of the latest calls are remembered, and at most twice as many.
const REMEMBERED: usize = 400_000;

/// How often each recent request has been seen.
#[derive(Debug, Default)]
pub struct Repeats {
    hasher: RandomState,
    newer: HashMap<u64, u32>,
    older: HashMap<u64, u32>,
}

impl Repeats {
    /// The number of this attempt, from 1. An id is passed on to every request that a call leads
    /// to, so `request` should hold what is asked for as well.
    pub fn attempt(&mut self, request: impl Hash) -> u32 {
        if self.newer.len() >= REMEMBERED {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        let key = self.hasher.hash_one(request);
        let earlier = || self.older.get(&key).copied().unwrap_or(0);
        let seen = self.newer.entry(key).or_insert_with(earlier);
        *seen = seen.saturating_add(1);
        *seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recent_id_is_counted_and_an_old_one_forgotten() {
        let mut repeats = Repeats::default();
        assert_eq!(
            ["old", "kept", "kept"].map(|id| repeats.attempt(id)),
            [1, 1, 2]
        );
        for round in 0..2 {
            (0..REMEMBERED).for_each(|id| _ = repeats.attempt((round, id)));
            assert_eq!(repeats.attempt("kept"), 3 + round);
        }
        assert_eq!(repeats.attempt("old"), 1);
    }
}
