//! The headers that say when a rate limit that is spent will reset.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::HeaderMap;

use super::seconds;

/// A smaller number is a wait. As a Unix time this is in 2001, and as a wait it is 31 years.
const LEAST_UNIX_TIME: Duration = Duration::from_secs(1_000_000_000);

/// The longest duration that Go writes for a day's wait. humantime panics on some longer ones.
const LONGEST_DURATION: usize = "23h59m59.999999999s".len();

/// The wait until every limit that has nothing remaining has reset.
///
/// APIs agree on the words but not on their order, so `x-ratelimit-remaining-tokens` is paired with
/// `x-ratelimit-reset-tokens`, and likewise for any other name.
pub(super) fn reset(headers: &HeaderMap, now: impl Fn() -> SystemTime) -> Option<Duration> {
    let waits = headers.iter().filter_map(|(name, value)| {
        let (name, value) = (name.as_str(), value.to_str().ok()?);
        if name == "ratelimit" {
            return value
                .split(',')
                .filter_map(of_item)
                .max()
                .or_else(|| of_older_draft(value));
        }
        let (before, after) = name.split_once("remaining")?;
        let is_limit = before.contains("ratelimit") || before.contains("rate-limit");
        if !is_limit || !is_spent(value) {
            return None;
        }
        let named = |word| headers.get(format!("{before}{word}{after}"));
        let reset = named("reset-after").or_else(|| named("reset"))?;
        wait(reset.to_str().ok()?.trim(), &now)
    });
    waits.max()
}

/// Some servers count on below zero.
fn is_spent(remaining: &str) -> bool {
    (remaining.trim().parse()).is_ok_and(|left: f64| left <= 0.0)
}

/// The same header as its earlier drafts had it: `limit=100, remaining=0, reset=7`.
fn of_older_draft(value: &str) -> Option<Duration> {
    let member = |key| value.split(',').find_map(|it| it.trim().strip_prefix(key));
    seconds::parse(member("reset=")?).filter(|_| member("remaining=").is_some_and(is_spent))
}

/// One limit in the IETF's `RateLimit` header, such as `"burst";r=0;t=30`.
fn of_item(item: &str) -> Option<Duration> {
    let parameter = |key| item.split(';').find_map(|p| p.trim().strip_prefix(key));
    seconds::parse(parameter("t=")?).filter(|_| parameter("r=") == Some("0"))
}

/// Reads seconds to wait, a Unix time in seconds or milliseconds, `6m0s` or a date.
fn wait(text: &str, now: impl Fn() -> SystemTime) -> Option<Duration> {
    let since_epoch = match seconds::parse(text) {
        Some(wait) if wait < LEAST_UNIX_TIME => return Some(wait),
        Some(time) if time < LEAST_UNIX_TIME * 1000 => time,
        Some(millis) => millis / 1000,
        None => {
            let date = humantime::parse_rfc3339(text).ok();
            match date.or_else(|| httpdate::parse_http_date(text).ok()) {
                Some(date) => date.duration_since(UNIX_EPOCH).ok()?,
                None if text.len() > LONGEST_DURATION => return None,
                None => return humantime::parse_duration(text).ok(),
            }
        }
    };
    Some(since_epoch.saturating_sub(now().duration_since(UNIX_EPOCH).ok()?))
}
