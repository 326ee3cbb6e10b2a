//! A latency histogram that is cheap to fill, add up and send as JSON.

use serde::{Deserialize, Serialize};
use stormbreak_scenario::Nanos;

const UNIT_NANOS: u64 = 1 << 16;
const BINS_PER_DOUBLING: u64 = 8;
/// Reaches past half an hour. Slower attempts land in the last bin.
const MOST_BINS: usize = 184;

/// Counts by latency: 16 bins of 65.536 µs, then 8 bins to each doubling.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Histogram(Vec<u32>);

impl Histogram {
    #[inline]
    pub(crate) fn record(&mut self, latency: Nanos) {
        let bin = bin_of(latency);
        if bin >= self.0.len() {
            self.0.resize(bin + 1, 0);
        }
        self.0[bin] = self.0[bin].saturating_add(1);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        let bins = other.0.len().min(MOST_BINS);
        if bins > self.0.len() {
            self.0.resize(bins, 0);
        }
        for (sum, count) in self.0.iter_mut().zip(&other.0) {
            *sum = sum.saturating_add(*count);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// In seconds, interpolated within a bin; 0 when nothing was recorded.
    pub(crate) fn quantile(&self, quantile: f64) -> f64 {
        let mut rank = quantile * self.0.iter().copied().map(f64::from).sum::<f64>();
        for (bin, &count) in self.0.iter().enumerate().take(MOST_BINS) {
            let count = f64::from(count);
            if count > 0.0 && rank <= count {
                let (low, high) = (lower_edge(bin), lower_edge(bin + 1));
                return low + (high - low) * rank / count;
            }
            rank -= count;
        }
        0.0
    }
}

#[inline]
fn bin_of(latency: Nanos) -> usize {
    let units = latency / UNIT_NANOS;
    let shift = (units / BINS_PER_DOUBLING).checked_ilog2().unwrap_or(0);
    let bin = u64::from(shift) * BINS_PER_DOUBLING + (units >> shift);
    (bin as usize).min(MOST_BINS - 1)
}

fn lower_edge(bin: usize) -> f64 {
    let bin = bin as u64;
    let shift = (bin / BINS_PER_DOUBLING).saturating_sub(1);
    let units = (bin - shift * BINS_PER_DOUBLING) << shift;
    (units * UNIT_NANOS) as f64 / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_latency_lies_between_the_edges_of_its_bin() {
        for micros in (0..40).map(|n| 1.7_f64.powi(n) as u64) {
            let latency = micros * 1_000;
            let bin = bin_of(latency);
            assert!((lower_edge(bin)..lower_edge(bin + 1)).contains(&(latency as f64 / 1e9)));
        }
        assert_eq!(bin_of(Nanos::MAX), MOST_BINS - 1);
    }

    #[test]
    fn p95_of_evenly_spread_latencies_is_within_three_percent() {
        let mut histogram = Histogram::default();
        (1..=1000).for_each(|ms| histogram.record(ms * 1_000_000));
        assert!((histogram.quantile(0.95) / 0.95 - 1.0).abs() < 0.03);
    }
}
