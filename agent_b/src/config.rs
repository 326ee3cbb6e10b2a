//! What a backend starts with.

use stormbreak_scenario::{BackendSpec, Fault};

use crate::faults::Faults;

/// What a backend is like.
#[derive(Clone, Debug)]
pub struct Config {
    /// The capacity and queue rules of each lane.
    pub(crate) backend: BackendSpec,
    /// Scheduled faults.
    pub(crate) windows: Vec<Fault>,
    /// What holds outside those windows, until `PUT /faults` replaces it.
    pub(crate) faults: Faults,
    /// The seed of service times and failures.
    pub(crate) seed: u64,
}

impl Config {
    /// The backend of a scenario.
    pub fn new(backend: &BackendSpec, windows: &[Fault], seed: u64) -> Self {
        Self {
            backend: backend.clone(),
            windows: windows.to_vec(),
            faults: Faults {
                failure_rate: backend.failure_rate,
                ..Faults::default()
            },
            seed,
        }
    }
}
