//! How long a response asks its caller to wait.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};

use super::{rate_limit, seconds};

/// The wait from the most exact header that makes sense, if any does.
pub(super) fn asked(headers: &HeaderMap) -> Option<Duration> {
    stated(headers).or_else(|| rate_limit::reset(headers, || sent(headers, SystemTime::now)))
}

/// Like [`asked`], but only from headers about this request rather than about a rate limit.
pub(super) fn stated(headers: &HeaderMap) -> Option<Duration> {
    parse(headers, SystemTime::now)
}

fn parse(headers: &HeaderMap, now: impl FnOnce() -> SystemTime) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let millis = ["retry-after-ms", "x-ms-retry-after-ms"]
        .into_iter()
        .find_map(|name| seconds::parse(text(name)?));
    let exact = millis.map(|millis| millis / 1000);
    let Some(text) = text(RETRY_AFTER.as_str()).filter(|_| exact.is_none_or(|it| it.is_zero()))
    else {
        return exact;
    };
    // A proxy joins a header that was sent twice.
    let first = text.split_once(", ").map_or(text, |(first, _)| first);
    seconds::parse(first).or_else(|| {
        let until = httpdate::parse_http_date(text).ok()?;
        Some(until.duration_since(sent(headers, now)).unwrap_or_default())
    })
}

/// A time is measured from the response's own `Date`, so that the two machines' clocks need not
/// agree; `now` is read only when there is none.
fn sent(headers: &HeaderMap, now: impl FnOnce() -> SystemTime) -> SystemTime {
    headers
        .get(DATE)
        .and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok())
        .unwrap_or_else(now)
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
    fn every_spelling_of_a_wait_is_read() {
        for fields in [
            &[("retry-after", "7, 7")][..],
            &[("retry-after", "7"), ("retry-after-ms", "0")],
            &[("ratelimit", "limit=100, remaining=0, reset=7")],
            &[("x-ratelimit-remaining", "-1"), ("x-ratelimit-reset", "7")],
            &[
                ("x-ratelimit-remaining", "0"),
                ("x-ratelimit-reset-after", "7"),
            ],
        ] {
            let field =
                |&(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let headers: HeaderMap = fields.iter().map(field).collect();
            assert_eq!(asked(&headers), Some(Duration::from_secs(7)), "{fields:?}");
        }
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
