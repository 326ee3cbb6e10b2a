//! A part of a whole, with its unit spelled out.

/// A part of a whole. The constructor names the unit, so 20% cannot be mistaken for 0.2%.
///
/// ```
/// use stormbreak::Share;
///
/// assert_eq!(Share::percent(20.0), Share::ratio(0.2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    percent: f64,
}

impl Share {
    /// A share in hundredths: 20.0 is a fifth.
    pub const fn percent(percent: f64) -> Self {
        Self { percent }
    }

    /// A share of one: 0.2 is a fifth.
    pub fn ratio(ratio: f64) -> Self {
        // Rounded so that 0.07 is 7% and not 7.000000000000001%.
        Self::percent((ratio * 1e11).round() / 1e9)
    }

    pub(crate) const fn as_percent(self) -> f64 {
        self.percent
    }
}
