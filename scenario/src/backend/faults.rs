//! How unhealthy the backend is at each instant.

use std::ops::Range;

use crate::model::{BackendSpec, Fault};
use crate::time::{NEVER, Nanos, nanos};

/// The backend's health at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Health {
    /// The share of requests that fail.
    pub failure_rate: f64,
    /// The factor on service times.
    pub slowdown: f64,
    /// Requests served at once, if there is a limit.
    pub workers: Option<u32>,
    /// Time added to each answer.
    pub delay: Nanos,
}

/// The backend's health over time.
#[derive(Clone, Debug, PartialEq)]
pub struct FaultPlan {
    /// What holds outside every window.
    pub usual: Health,
    /// Windows that replace part of it. Where they overlap, the later in the list wins.
    pub windows: Vec<Fault>,
    /// A time in which no service starts: what would have, starts when it ends. Usually empty.
    pub stall: Range<Nanos>,
}

impl FaultPlan {
    /// The plan of a backend with these faults.
    pub fn new(backend: &BackendSpec, faults: &[Fault]) -> Self {
        let usual = Health {
            failure_rate: backend.failure_rate,
            slowdown: 1.0,
            workers: backend.workers,
            delay: 0,
        };
        Self {
            usual,
            windows: faults.to_vec(),
            stall: 0..0,
        }
    }

    /// The first instant after `now` at which the number of workers may change.
    pub(super) fn next_change_of_workers(&self, now: Nanos) -> Nanos {
        let windows = self.windows.iter().filter(|fault| fault.workers.is_some());
        let edges = windows.flat_map(|fault| [fault.from, fault.to].map(nanos));
        edges.filter(|&edge| edge > now).min().unwrap_or(NEVER)
    }

    /// The health at `now`, and a stretch of time around it in which no window starts or ends.
    pub fn around(&self, now: Nanos) -> (Health, Range<Nanos>) {
        let (mut health, mut steady) = (self.usual, 0..Nanos::MAX);
        for fault in &self.windows {
            let (from, to) = (nanos(fault.from), nanos(fault.to));
            if (from..to).contains(&now) {
                health.failure_rate = fault.failure_rate.unwrap_or(health.failure_rate);
                health.slowdown = fault.slowdown.unwrap_or(health.slowdown);
                health.workers = fault.workers.or(health.workers);
                health.delay = fault.delay.map_or(health.delay, nanos);
            }
            for edge in [from, to] {
                if edge <= now {
                    steady.start = steady.start.max(edge);
                } else {
                    steady.end = steady.end.min(edge);
                }
            }
        }
        (health, steady)
    }
}
