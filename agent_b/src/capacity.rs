//! A limit on the backend that one number sets while it runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stormbreak_scenario::{BackendSpec, ServiceTime};

const WORKERS: u32 = 10;
/// Longer than the agents' default attempt timeout, so that a full queue serves only callers who
/// have gone. That is what lets a storm outlive its cause.
const QUEUE_SECONDS: u32 = 3;
const MOST: u32 = 100_000;

/// The requests a second that each lane can serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "u32")]
pub(crate) struct Capacity(u32);

impl Capacity {
    /// `backend`, with workers, queue and service time that give this capacity.
    pub(crate) fn limit(self, backend: &BackendSpec) -> BackendSpec {
        let mean = Duration::from_secs(WORKERS.into()) / self.0;
        BackendSpec {
            workers: Some(WORKERS),
            queue: Some(self.0 * QUEUE_SECONDS),
            service_time: ServiceTime::Exponential { mean },
            ..backend.clone()
        }
    }
}

impl TryFrom<f64> for Capacity {
    type Error = String;

    fn try_from(rate: f64) -> Result<Self, String> {
        (rate.fract() == 0.0 && (1.0..=f64::from(MOST)).contains(&rate))
            .then_some(Self(rate as u32))
            .ok_or_else(|| format!("takes a whole number of requests a second, from 1 to {MOST}"))
    }
}

impl From<Capacity> for u32 {
    fn from(capacity: Capacity) -> Self {
        capacity.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backend_serves_what_was_asked_for() {
        for rate in [1.0, 200.0, 100_000.0] {
            let backend = Capacity::try_from(rate).unwrap();
            let served = backend.limit(&BackendSpec::default()).capacity().unwrap();
            assert!((served / rate - 1.0).abs() < 1e-6, "{served}");
        }
        for rate in [0.0, -1.0, 0.5, 100_001.0] {
            assert!(Capacity::try_from(rate).is_err(), "{rate}");
        }
    }
}
