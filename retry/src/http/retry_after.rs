//! The `Retry-After` header.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};

/// The wait that a response asks for, or `None` where the header is absent or makes no sense.
///
/// A date is measured from the response's own `Date`, so that the two machines' clocks need not
/// agree; `now` is read only when there is none.
pub(super) fn parse(headers: &HeaderMap, now: impl FnOnce() -> SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Some(wait) = seconds(text) {
        return Some(wait);
    }
    let until = httpdate::parse_http_date(text).ok()?;
    let sent = headers
        .get(DATE)
        .and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok())
        .unwrap_or_else(now);
    Some(until.duration_since(sent).unwrap_or_default())
}

/// Reads `2` or `0.503` exactly. A number too large to hold is the longest possible wait.
fn seconds(text: &str) -> Option<Duration> {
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

#[cfg(test)]
mod tests {
    use super::*;

    const LOCAL_CLOCK: &str = "Sun, 06 Nov 1994 08:49:30 GMT";

    fn wait(retry_after: &str, date: Option<&str>) -> Option<Duration> {
        let mut headers = HeaderMap::new();
        headers.insert(RETRY_AFTER, retry_after.as_bytes().try_into().unwrap());
        if let Some(date) = date {
            headers.insert(DATE, date.parse().unwrap());
        }
        parse(&headers, || httpdate::parse_http_date(LOCAL_CLOCK).unwrap())
    }

    #[test]
    fn seconds_are_exact_and_never_rounded_down() {
        assert_eq!(wait("2", None), Some(Duration::from_secs(2)));
        assert_eq!(wait(" 0.503 ", None), Some(Duration::from_millis(503)));
        assert_eq!(wait("0.0000000001", None), Some(Duration::from_nanos(1)));
        assert_eq!(wait(&"9".repeat(30), None), Some(Duration::MAX));
    }

    #[test]
    fn nonsense_is_ignored() {
        for text in [
            "-1", "+1", "inf", "NaN", "soon", "", ".", "1.", "1e3", "1.2.3", "é",
        ] {
            assert_eq!(wait(text, None), None, "{text:?}");
        }
    }

    #[test]
    fn a_date_counts_from_the_servers_clock_where_it_gives_one() {
        let until = "Sun, 06 Nov 1994 08:49:37 GMT";
        let server_clock = Some("Sun, 06 Nov 1994 08:49:35 GMT");
        assert_eq!(wait(until, server_clock), Some(Duration::from_secs(2)));
        assert_eq!(wait(until, None), Some(Duration::from_secs(7)));
        assert_eq!(wait(until, Some("today")), Some(Duration::from_secs(7)));
    }

    #[test]
    fn a_past_date_asks_for_no_wait() {
        let past = "Sat, 05 Nov 1994 08:49:37 GMT";
        assert_eq!(wait(past, None), Some(Duration::ZERO));
    }
}
