//! What a request's work comes to: how long it takes, and whether it fails.

use std::ops::Range;

use rand::RngExt;

use super::faults::{FaultPlan, Health};
use crate::bounds;
use crate::model::{BackendSpec, Fault, ServiceTime};
use crate::random::{Generator, Stream};
use crate::time::{Nanos, nanos};

#[derive(Debug)]
pub(super) struct Work {
    service_time: ServiceTime,
    pub(super) faults: FaultPlan,
    /// The health last looked up, and for how long it holds.
    last_health: (Health, Range<Nanos>),
    durations: Generator,
    failures: Generator,
}

impl Work {
    pub(super) fn new(spec: &BackendSpec, faults: &[Fault], seed: u64, index: u64) -> Self {
        let faults = FaultPlan::new(spec, faults);
        Self {
            service_time: spec.service_time.clone(),
            last_health: faults.around(0),
            faults,
            durations: Stream::Service.generator(seed, index),
            failures: Stream::Failures.generator(seed, index),
        }
    }

    /// Draws the end of work that gets its worker at `start`.
    #[inline(always)]
    pub(super) fn end_of(&mut self, mut start: Nanos) -> Nanos {
        if self.faults.stall.contains(&start) {
            start = self.faults.stall.end;
        }
        let (scale, multiple) = self.service_time.draw(&mut self.durations);
        let usual = nanos(scale) as f64 * multiple;
        let length = (usual * self.health(start).slowdown) as Nanos;
        start.saturating_add(length.min(nanos(bounds::DURATION)))
    }

    /// Draws whether work that ends at `end` has failed.
    #[inline]
    pub(super) fn fails(&mut self, end: Nanos) -> bool {
        let failure_rate = self.health(end).failure_rate;
        failure_rate > 0.0 && self.failures.random::<f64>() < failure_rate
    }

    pub(super) fn faults_mut(&mut self) -> &mut FaultPlan {
        self.last_health.1 = 0..0;
        &mut self.faults
    }

    #[inline]
    pub(super) fn health(&mut self, at: Nanos) -> &Health {
        if !self.last_health.1.contains(&at) {
            self.last_health = self.faults.around(at);
        }
        &self.last_health.0
    }
}
