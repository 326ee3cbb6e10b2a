//! A number of seconds in a header.

use std::time::Duration;

/// Reads `2` or `0.503` exactly. A number too large to hold is the longest possible wait.
pub(super) fn parse(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if !is_number(whole) || !is_number(fraction) {
        return None;
    }
    let (kept, beyond) = fraction.split_at(fraction.len().min(9));
    let nanos = kept.parse::<u64>().ok()? * 10u64.pow(9 - kept.len() as u32);
    let round_up = u64::from(beyond.bytes().any(|digit| digit != b'0'));
    let whole = whole.parse().map_or(Duration::MAX, Duration::from_secs);
    Some(whole.saturating_add(Duration::from_nanos(nanos + round_up)))
}
