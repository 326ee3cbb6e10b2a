//! Hedging: how long an attempt may take before another is sent beside it.

mod brake;
mod percentiles;
mod rule;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use brake::Brake;
use percentiles::Percentiles;
pub use rule::{Hedge, HedgeAfter};

use crate::time::nanos;

/// Marks a rule that holds the share of latencies above a percentile. Any other is a delay in
/// nanoseconds, or 0 for none.
const PERCENTILE: u64 = 1 << 63;

/// What one destination has learned about hedging. Threads that race lose an update, which an
/// estimate can spare.
#[derive(Debug, Default)]
pub(crate) struct HedgeState {
    rule: AtomicU64,
    percentiles: OnceLock<Box<Percentiles>>,
    pub(crate) brake: Brake,
}

impl HedgeState {
    pub(crate) fn configure(&self, after: HedgeAfter) {
        let rule = match after {
            HedgeAfter::Never => 0,
            HedgeAfter::Delay(delay) => nanos(delay).min(PERCENTILE - 1),
            HedgeAfter::Percentile(rank) => {
                self.percentiles.get_or_init(Box::default);
                PERCENTILE | u64::from(((1.0 - rank / 100.0) as f32).to_bits())
            }
        };
        self.rule.store(rule, Relaxed);
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.rule.load(Relaxed) != 0
    }

    /// The share of calls that the rule means to hedge, if it is a percentile.
    pub(crate) fn tail(&self) -> Option<f32> {
        tail(self.rule.load(Relaxed))
    }

    pub(crate) fn delay(&self, endpoint: u64) -> Option<Duration> {
        let rule = self.rule.load(Relaxed);
        match tail(rule) {
            Some(tail) => self.percentiles.get()?.of(endpoint, tail),
            None => (rule != 0).then(|| Duration::from_nanos(rule)),
        }
    }

    /// Notes that an attempt took `latency`, or was given up after it.
    pub(crate) fn learn(&self, endpoint: u64, latency: Duration) {
        if let Some((tail, percentiles)) = self.tail().zip(self.percentiles.get()) {
            percentiles.learn(endpoint, latency, tail);
        }
    }
}

fn tail(rule: u64) -> Option<f32> {
    (rule & PERCENTILE != 0).then(|| f32::from_bits(rule as u32))
}
