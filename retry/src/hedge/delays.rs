//! One destination's hedging delays: the fixed one, or a percentile of each route's latency.
//!
//! A percentile is followed by stochastic approximation. Each latency moves the estimate up or down
//! by a step, and the steps balance only where the wanted share of latencies lies above it. So it
//! takes eight bytes, and all it needs to know of a cancelled attempt is that it was slow.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::HedgeAfter;
use crate::time::nanos;

/// Routes beyond this many share estimates, as do a few within it.
const ROUTES: usize = 64;
/// The share by which a settled estimate rises for each latency above it.
const LEAST_STEP: f32 = 0.05;
/// Until then, the step after `n` latencies above it is about this over `n`.
const FIRST_STEP: f32 = 2.0;

/// Marks a rule that holds the share of latencies above a percentile. Any other is a delay in
/// nanoseconds, or 0 for none.
const PERCENTILE: u64 = 1 << 63;

#[derive(Debug, Default)]
pub(crate) struct Delays {
    rule: AtomicU64,
    /// Threads that race lose an update, which an estimate can spare.
    estimates: OnceLock<Box<[AtomicU64; ROUTES]>>,
}

#[derive(Clone, Copy)]
struct Estimate {
    nanos: f32,
    samples: u32,
}

impl Delays {
    pub(crate) fn configure(&self, after: HedgeAfter) {
        let rule = match after {
            HedgeAfter::Never => 0,
            HedgeAfter::Delay(delay) => nanos(delay).min(PERCENTILE - 1),
            HedgeAfter::Percentile(rank) => {
                (self.estimates).get_or_init(|| Box::new([const { AtomicU64::new(0) }; ROUTES]));
                PERCENTILE | u64::from(((1.0 - rank / 100.0) as f32).to_bits())
            }
        };
        self.rule.store(rule, Relaxed);
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.rule.load(Relaxed) != 0
    }

    /// `None` until there have been enough latencies for one to lie above the percentile.
    pub(crate) fn of(&self, endpoint: u64) -> Option<Duration> {
        let rule = self.rule.load(Relaxed);
        let Some(tail) = tail(rule) else {
            return (rule != 0).then(|| Duration::from_nanos(rule));
        };
        let estimate = Estimate::from_bits(self.slot(endpoint)?.load(Relaxed));
        ((estimate.samples as f32) >= (1.0 / tail).round())
            .then(|| Duration::from_nanos(estimate.nanos.ceil() as u64))
    }

    /// Notes that an attempt took `latency`, or was given up after it.
    pub(crate) fn learn(&self, endpoint: u64, latency: Duration) {
        if let Some((tail, slot)) = tail(self.rule.load(Relaxed)).zip(self.slot(endpoint)) {
            let estimate = Estimate::from_bits(slot.load(Relaxed)).after(latency, tail);
            slot.store(estimate.to_bits(), Relaxed);
        }
    }

    fn slot(&self, endpoint: u64) -> Option<&AtomicU64> {
        Some(&self.estimates.get()?[(endpoint % ROUTES as u64) as usize])
    }
}

fn tail(rule: u64) -> Option<f32> {
    (rule & PERCENTILE != 0).then(|| f32::from_bits(rule as u32))
}

impl Estimate {
    fn after(self, latency: Duration, tail: f32) -> Self {
        /// No timer is finer, and steps by a share could not leave zero.
        const SHORTEST: f32 = 1000.0;
        let latency = (nanos(latency) as f32).max(SHORTEST);
        let samples = self.samples.saturating_add(1);
        let step = (FIRST_STEP / (samples as f32 * tail)).max(LEAST_STEP);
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
        Self { nanos, samples }
    }

    fn from_bits(bits: u64) -> Self {
        let (nanos, samples) = (f32::from_bits(bits as u32), (bits >> 32) as u32);
        Self { nanos, samples }
    }

    fn to_bits(self) -> u64 {
        u64::from(self.samples) << 32 | u64::from(self.nanos.to_bits())
    }
}
