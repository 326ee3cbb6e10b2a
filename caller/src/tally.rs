//! One lane's running totals, from which the page works out its rates.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use stormbreak_measure::line::CallOutcome;

/// Calls and attempts count when they start, unlike in `/metrics`: a wave that is about to time
/// out must be drawn when it hits the backend.
#[derive(Debug, Default, Serialize)]
pub struct Tally {
    calls: AtomicU64,
    succeeded: AtomicU64,
    failed: AtomicU64,
    first_attempts: AtomicU64,
    retries: AtomicU64,
}

impl Tally {
    pub(crate) fn call_started(&self) {
        bump(&self.calls);
    }

    pub(crate) fn attempt_started(&self, number: u32) {
        bump(match number {
            1 => &self.first_attempts,
            _ => &self.retries,
        });
    }

    pub(crate) fn call_ended(&self, outcome: CallOutcome) {
        match outcome {
            CallOutcome::Success => bump(&self.succeeded),
            CallOutcome::Failure => bump(&self.failed),
            CallOutcome::Local | CallOutcome::Cancelled => {}
        }
    }
}

fn bump(count: &AtomicU64) {
    count.fetch_add(1, Ordering::Relaxed);
}
