//! Success before, inside and after the disturbances, by each call's start.

use std::ops::Range;

use stormbreak_scenario::{SECOND, nanos};

use crate::Frame;
use crate::statistics::ratio;
use crate::summary::ModeSummary;

const WINDOW_S: usize = 5;
/// Below this success before the first disturbance, there is no healthy state to return to.
const HEALTHY: f64 = 0.9;
/// The share of the earlier success rate that counts as being back.
const BACK_TO: f64 = 0.9;
/// Bounds the per-second tallies, at 48 days after the last disturbance.
const MOST_SECONDS: u64 = 1 << 22;

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    calls: u64,
    succeeded: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, succeeded: bool) {
        self.calls += 1;
        self.succeeded += u64::from(succeeded);
    }

    fn rate(self) -> Option<f64> {
        ratio(self.succeeded, self.calls)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Recovery {
    /// The disturbed stretches, sorted and disjoint.
    disturbed: Vec<Range<u64>>,
    before: Tally,
    inside: Tally,
    /// One tally for each whole second of load after the last disturbance.
    after: Vec<Tally>,
}

impl Recovery {
    pub(super) fn new(frame: &Frame) -> Self {
        let mut windows: Vec<_> = (frame.disturbances.iter())
            .map(|window| nanos(window.from)..nanos(window.to))
            .filter(|window| !window.is_empty())
            .collect();
        windows.sort_by_key(|window| window.start);
        let mut disturbed: Vec<Range<u64>> = Vec::new();
        for window in windows {
            match disturbed.last_mut() {
                Some(last) if window.start <= last.end => last.end = last.end.max(window.end),
                _ => disturbed.push(window),
            }
        }
        let seconds = (disturbed.last())
            .map(|last| nanos(frame.duration).saturating_sub(last.end) / SECOND)
            .filter(|&seconds| seconds <= MOST_SECONDS)
            .unwrap_or(0);
        Self {
            disturbed,
            before: Tally::default(),
            inside: Tally::default(),
            after: vec![Tally::default(); seconds as usize],
        }
    }

    #[inline]
    pub(super) fn add(&mut self, start: u64, succeeded: bool) {
        let (Some(first), Some(last)) = (self.disturbed.first(), self.disturbed.last()) else {
            return;
        };
        if start < first.start {
            self.before.add(succeeded);
        } else if start >= last.end {
            let second = usize::try_from((start - last.end) / SECOND).unwrap_or(usize::MAX);
            if let Some(tally) = self.after.get_mut(second) {
                tally.add(succeeded);
            }
        } else {
            let next = self.disturbed.partition_point(|window| window.end <= start);
            if self.disturbed[next].contains(&start) {
                self.inside.add(succeeded);
            }
        }
    }

    pub(super) fn fill(&self, summary: &mut ModeSummary) {
        summary.fault_success_rate = self.inside.rate();
        let Some(baseline) = self.before.rate().filter(|&rate| rate >= HEALTHY) else {
            return;
        };
        // A window without calls says nothing either way.
        let mut verdicts =
            (self.after.windows(WINDOW_S).enumerate().rev()).filter_map(|(second, window)| {
                let succeeded = window.iter().map(|tally| tally.succeeded).sum();
                let calls = window.iter().map(|tally| tally.calls).sum();
                Some((second, ratio(succeeded, calls)? >= BACK_TO * baseline))
            });
        let Some((_, recovered)) = verdicts.next() else {
            return;
        };
        summary.recovered = Some(recovered);
        summary.recovered_share = Some(f64::from(recovered));
        if recovered {
            let last_short = verdicts.find(|&(_, good)| !good);
            summary.recovery_s = Some(last_short.map_or(0.0, |(second, _)| second as f64 + 1.0));
        }
    }
}
