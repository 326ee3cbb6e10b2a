//! Moving averages.

/// The weight of a new answer in the mean, as in TCP.
const GAIN: f64 = 0.125;
/// Deviations above the mean that nearly no answer passes. TCP's 4 is for a path whose delay
/// changes slowly, and a queue of requests can double while one of them waits.
const DEVIATIONS: f64 = 8.0;

/// Moves `average` a share `gain` of the way to `sample`.
#[inline]
pub(super) fn blend(average: &mut f64, sample: f64, gain: f64) {
    let moved = *average + (sample - *average) * gain;
    // An average of zeros would otherwise sink into subnormal numbers, which are slow.
    *average = if moved < 1e-12 { 0.0 } else { moved };
}

/// Follows the smallest recent samples: it falls to one at once, and rises by `gain`.
#[inline]
pub(super) fn follow_least(least: &mut f64, sample: f64, gain: f64) {
    blend(least, sample, gain);
    *least = least.min(sample);
}

/// How long recent answers took, in seconds, smoothed as TCP smooths its round trips (RFC 6298).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Latency {
    /// 0 until there has been an answer.
    pub(super) mean: f64,
    /// What the quickest took, so an attempt with less time has hardly a chance.
    pub(super) least: f64,
    deviation: f64,
}

impl Latency {
    /// `quickest` is the least that the attempts sent with this one took.
    pub(super) fn add(&mut self, latency: f64, quickest: f64) {
        if self.mean == 0.0 {
            (self.mean, self.least, self.deviation) = (latency, latency / 2.0, latency / 2.0);
        }
        blend(&mut self.deviation, (latency - self.mean).abs(), GAIN / 2.0);
        blend(&mut self.mean, latency, GAIN);
        follow_least(&mut self.least, quickest, GAIN);
    }

    /// The time in which nearly every answer comes.
    pub(super) fn ample(&self) -> f64 {
        self.mean + DEVIATIONS * self.deviation
    }
}
