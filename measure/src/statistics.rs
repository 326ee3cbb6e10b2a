//! The arithmetic that figures share.

/// `part` over `whole`, or `None` if there is no whole.
pub fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
