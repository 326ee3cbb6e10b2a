//! A moving average.

/// Moves `average` a share `gain` of the way to `sample`.
#[inline]
pub(super) fn blend(average: &mut f64, sample: f64, gain: f64) {
    let moved = *average + (sample - *average) * gain;
    // An average of zeros would otherwise sink into subnormal numbers, which are slow.
    *average = if moved < 1e-12 { 0.0 } else { moved };
}
