//! A percentile of each route's latency, in a fixed space.
//!
//! It is followed by stochastic approximation. Each latency moves the estimate up or down by a step,
//! and the steps balance only where the wanted share of latencies lies above it. So it takes eight
//! bytes, and all it needs to know of a cancelled attempt is that it was slow.
//!
//! As at the gate, a path that may never come again counts toward a wider group of paths.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::gate::{GROUP_BITS, GROUPS};
use crate::time::nanos;

/// Estimates for each width of group. A group whose place is taken uses a wider one.
const PLACES: usize = 64;
/// The share by which a settled estimate rises for each latency above it.
const LEAST_STEP: f32 = 0.05;
/// Until then, the step after `n` latencies above it is about this over `n`.
const FIRST_STEP: f32 = 2.0;
/// A group keeps its place once it has been seen this often.
const RECURS: u16 = 3;

#[derive(Debug)]
pub(super) struct Percentiles([[AtomicU64; PLACES]; GROUPS as usize]);

#[derive(Clone, Copy)]
struct Estimate {
    group: u16,
    samples: u16,
    nanos: f32,
}

impl Default for Percentiles {
    fn default() -> Self {
        Self([const { [const { AtomicU64::new(0) }; PLACES] }; GROUPS as usize])
    }
}

impl Percentiles {
    /// `None` until there have been enough latencies for one to lie in the `tail`.
    pub(super) fn of(&self, endpoint: u64, tail: f32) -> Option<Duration> {
        let mut longest = 0.0f32;
        for (group, _, known) in self.places(endpoint) {
            if known.group == group {
                // What little a narrower group has shown can only put the hedge off.
                longest = longest.max(known.nanos);
                if f32::from(known.samples) >= (1.0 / tail).round() {
                    return Some(Duration::from_nanos(longest.ceil() as u64));
                }
            }
        }
        None
    }

    /// Teaches the narrowest group that has been seen before, and makes the narrower ones known.
    pub(super) fn learn(&self, endpoint: u64, latency: Duration, tail: f32) {
        for (group, place, known) in self.places(endpoint) {
            if known.group == group && known.samples > 0 {
                return place.store(known.after(latency, tail).to_bits(), Relaxed);
            }
            if known.samples < RECURS {
                let fresh = Estimate {
                    group,
                    samples: 0,
                    nanos: 0.0,
                };
                place.store(fresh.after(latency, tail).to_bits(), Relaxed);
            }
        }
    }

    /// Each group of `endpoint` from the narrowest, its place, and what that holds.
    fn places(&self, endpoint: u64) -> impl Iterator<Item = (u16, &AtomicU64, Estimate)> {
        self.0.iter().zip(0..).map(move |(places, width)| {
            let group = (endpoint >> (width * GROUP_BITS)) as u16;
            let place = &places[usize::from(group) % PLACES];
            (group, place, Estimate::from_bits(place.load(Relaxed)))
        })
    }
}

impl Estimate {
    fn after(self, latency: Duration, tail: f32) -> Self {
        /// No timer is finer, and steps by a share could not leave zero.
        const SHORTEST: f32 = 1000.0;
        let latency = (nanos(latency) as f32).max(SHORTEST);
        let samples = self.samples.saturating_add(1);
        let step = (FIRST_STEP / (f32::from(samples) * tail)).max(LEAST_STEP);
        // A step never passes the latency by more than a settled one would, so that the large
        // steps of the start cannot throw the estimate far off.
        let nanos = if self.samples == 0 {
            latency
        } else if latency > self.nanos {
            (self.nanos * step.min(1.0).exp()).min(latency * LEAST_STEP.exp())
        } else {
            let fall = |step: f32| (-step * tail / (1.0 - tail)).exp();
            (self.nanos * fall(step)).max(latency * fall(LEAST_STEP))
        };
        Self {
            nanos,
            samples,
            ..self
        }
    }

    fn from_bits(bits: u64) -> Self {
        Self {
            group: (bits >> 48) as u16,
            samples: (bits >> 32) as u16,
            nanos: f32::from_bits(bits as u32),
        }
    }

    fn to_bits(self) -> u64 {
        u64::from(self.group) << 48
            | u64::from(self.samples) << 32
            | u64::from(self.nanos.to_bits())
    }
}
