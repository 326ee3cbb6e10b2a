//! How gRPC spells the time that a call has left.

use std::time::Duration;

use http::HeaderValue;

pub(crate) const HEADER: &str = "grpc-timeout";

/// The units of `grpc-timeout`, finest first, in nanoseconds.
const UNITS: [(char, u64); 6] = [
    ('n', 1),
    ('u', 1_000),
    ('m', 1_000_000),
    ('S', 1_000_000_000),
    ('M', 60_000_000_000),
    ('H', 3_600_000_000_000),
];

#[cfg(feature = "tonic-014")]
pub(crate) fn parse(headers: &http::HeaderMap) -> Option<Duration> {
    duration(headers.get(HEADER)?)
}

pub(crate) fn duration(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?;
    UNITS.iter().find_map(|&(unit, nanos)| {
        let count = text.strip_suffix(unit)?.parse().ok()?;
        Some(Duration::from_nanos(nanos).saturating_mul(count))
    })
}

#[cfg(feature = "tonic-014")]
pub(crate) fn spell(timeout: Duration) -> Option<HeaderValue> {
    UNITS.iter().find_map(|&(unit, nanos)| {
        // The protocol allows eight digits.
        let count = timeout.as_nanos().div_ceil(nanos.into());
        (count < 100_000_000).then(|| format!("{count}{unit}").try_into().ok())?
    })
}
