//! Bounds the attempts in flight so that they are answered well before their timeout.
//!
//! By Little's law, `load` attempts that took `latency` each mean a throughput of
//! `load / latency`, so a limit of `load × target / latency` keeps that throughput at the target
//! latency. A limit under 1 is a share of the time, which is how a thousand callers can back off.

use super::average::blend;
use super::baseline::Baseline;
use super::sample::Sample;
use super::trial::Trial;

/// The target latency lies this share of the way from the usual latency to the timeout.
const TARGET: f64 = 0.4;
/// The summed delay past the target, in usual latencies, that is no longer chance.
const CONVINCING: f64 = 2.5;
/// How much of the load is cut, at least, when everything times out.
const DEEPEST_CUT: f64 = 0.75;
const LOWEST_LIMIT: f64 = 0.05;
/// The least and the most growth in a round trip that meets no queue.
const GROWTH: (f64, f64) = (1.3, 4.0);
/// Half round trips with nobody waiting after which the limit is lifted.
const CALM: f64 = 4.0;

#[derive(Debug, Default)]
pub(super) struct Window {
    pub(super) baseline: Baseline,
    /// None while the destination is healthy.
    limit: Option<f64>,
    // Means over about half a round trip.
    latency: f64,
    deviation: f64,
    load: f64,
    /// A cumulative sum of delay past the target, which tells a shift from one slow attempt.
    evidence: f64,
    calm: f64,
    trial: Trial,
}

impl Window {
    #[inline]
    pub(super) fn limit(&self) -> Option<f64> {
        self.limit
    }

    /// The time in which nearly every attempt now ends.
    pub(super) fn ample_time(&self) -> f64 {
        self.latency + 4.0 * self.deviation
    }

    /// Forgets all but the baseline.
    pub(super) fn reset(&mut self) {
        *self = Self {
            baseline: std::mem::take(&mut self.baseline),
            ..Self::default()
        };
    }

    /// `waiting` says whether any call is in the line.
    #[inline]
    pub(super) fn observe(&mut self, sample: &Sample, timeout: f64, waiting: bool) {
        let gain = self.average(sample);
        let usual = self.baseline.usual;
        let target = usual + TARGET * (timeout - usual).max(0.0);
        if sample.latency > target || self.evidence > 0.0 {
            let surprise = (sample.latency - target) / self.baseline.scale(timeout);
            self.evidence = (self.evidence + surprise).clamp(0.0, 4.0 * CONVINCING);
        }
        if self.latency > target {
            self.shrink(target, timeout);
        } else if let Some(limit) = self.limit {
            self.grow(limit, target, sample, gain, waiting);
        }
        if self.limit.is_some()
            && let Some(no_queue) = self.trial.observe(sample).filter(|_| waiting)
        {
            self.baseline.rise_to(no_queue.latency);
            self.load = no_queue.load * GROWTH.0;
            self.limit = Some(self.load);
            self.evidence = 0.0;
        }
    }

    /// Adds `sample` to the means, and returns the weight that it got.
    #[inline]
    fn average(&mut self, sample: &Sample) -> f64 {
        if self.load == 0.0 {
            (self.load, self.latency) = (sample.load, sample.latency);
        }
        let gain = 2.0 / self.load.min(sample.load).max(3.0);
        if sample.answered {
            self.baseline
                .note_answer(sample.latency, self.latency, gain);
        }
        if sample.answered && (self.baseline.is_unknown() || sample.early && self.limit.is_none()) {
            self.baseline.seed(sample.latency);
        } else if !sample.early {
            self.baseline.follow_down(sample.latency, gain);
        }
        blend(
            &mut self.deviation,
            (sample.latency - self.latency).abs(),
            gain.min(0.125),
        );
        blend(&mut self.latency, sample.latency, gain);
        blend(&mut self.load, sample.load, gain);
        gain
    }

    fn shrink(&mut self, target: f64, timeout: f64) {
        let convinced = self.evidence >= CONVINCING;
        if self.limit.is_none() && !convinced {
            return;
        }
        // Timeouts hide how long the queue is, so near them Little's law cuts too little.
        let nearness = (self.latency - target) / (timeout - target).max(0.25 * timeout);
        let kept = (target / self.latency).min(1.0 - DEEPEST_CUT * nearness);
        self.limit = Some((self.load * kept).max(if convinced { LOWEST_LIMIT } else { 1.0 }));
        self.calm = 0.0;
    }

    fn grow(&mut self, limit: f64, target: f64, sample: &Sample, gain: f64, waiting: bool) {
        let room = ((target - self.latency) / (target - self.baseline.usual).max(1e-9)).min(1.0);
        let least = 1.0 + (GROWTH.0 - 1.0) * room;
        let estimate =
            self.load * (target / self.latency.max(1e-9)).max(least).min(GROWTH.1) + room;
        // An attempt that was sent with slots to spare says nothing against the limit.
        let tested = waiting && sample.load + 1.0 >= limit;
        self.limit = Some(if tested {
            estimate.max(LOWEST_LIMIT)
        } else {
            estimate.max(limit)
        });
        self.calm = if waiting { 0.0 } else { self.calm + gain };
        if waiting && room < 0.5 {
            self.baseline.doubt(gain / 50.0);
        }
        if self.calm >= CALM {
            self.limit = None;
            self.trial = Trial::default();
        }
    }
}
