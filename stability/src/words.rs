//! How figures are spelled in sentences.

/// `value` to at most four decimal places, with no trailing zeros.
pub(crate) fn number(value: f64) -> String {
    let text = format!("{value:.4}");
    match text.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".to_owned(),
        trimmed => trimmed.to_owned(),
    }
}

/// `value` as a small fraction if it is one, and as a decimal otherwise.
pub(crate) fn fraction(value: f64) -> String {
    (1..=144)
        .map(|below| (value * f64::from(below), below))
        .find(|(above, _)| (above - above.round()).abs() < 1e-9)
        .filter(|&(_, below)| below > 1)
        .map_or_else(
            || number(value),
            |(above, below)| format!("{above:.0}/{below}"),
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_as_short_as_they_can_be() {
        assert_eq!(
            [100.0, 0.5, 1.189_63, -1e-12].map(number),
            ["100", "0.5", "1.1896", "0"]
        );
        assert_eq!(
            [7.0 / 72.0, -0.5, 2.0, 0.123_456].map(fraction),
            ["7/72", "-1/2", "2", "0.1235"]
        );
    }
}
