//! Moving averages.

/// Moves `average` a share `gain` of the way to `sample`.
#[inline]
pub(super) fn blend(average: &mut f64, sample: f64, gain: f64) {
    let moved = *average + (sample - *average) * gain;
    // An average of zeros would otherwise sink into subnormal numbers, which are slow.
    *average = if moved < 1e-12 { 0.0 } else { moved };
}

/// How long recent answers took, in seconds, smoothed as TCP smooths its round trips (RFC 6298).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Latency {
    pub(super) mean: f64,
    deviation: f64,
}

impl Latency {
    pub(super) fn add(&mut self, latency: f64) {
        if self.mean == 0.0 {
            (self.mean, self.deviation) = (latency, latency / 2.0);
        }
        blend(
            &mut self.deviation,
            (latency - self.mean).abs(),
            t!("DEVG", 0.125),
        );
        blend(&mut self.mean, latency, t!("MEANG", 0.125));
    }

    /// The time in which nearly every answer comes.
    pub(super) fn ample(&self) -> f64 {
        self.mean + t!("AMPLE", 4.0) * self.deviation
    }
}
