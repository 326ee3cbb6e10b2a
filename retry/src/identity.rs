//! What a policy keeps whatever its settings become: its name and its seed.

use std::sync::{Mutex, OnceLock};

use fastrand::Rng;

use crate::sync::lock;

#[derive(Default)]
pub(crate) struct Identity {
    name: OnceLock<Box<str>>,
    seeds: OnceLock<Mutex<Rng>>,
}

impl Identity {
    pub(crate) fn name(&self) -> Option<&str> {
        self.name.get().map(AsRef::as_ref)
    }

    pub(crate) fn name_once(&self, name: &str) {
        self.name.get_or_init(|| name.into());
    }

    pub(crate) fn seed(&self, seed: u64) {
        lock(self.seeds.get_or_init(|| Rng::with_seed(seed).into())).seed(seed);
    }

    /// A seed for one call's waits, if the policy has one.
    pub(crate) fn next_seed(&self) -> Option<u64> {
        self.seeds.get().map(|seeds| lock(seeds).u64(..))
    }
}
