//! Our own headers, which pass between a client that cooperates and a shield.

use std::time::Duration;

use http::{HeaderMap, HeaderValue};

use crate::driver::adapter::Sending;
use crate::driver::clock::tokio_now;

/// Of a request: the milliseconds until its caller gives it up.
pub(crate) const TIME_LEFT: &str = "stormbreak-time-left-ms";
/// Of a request: it is a retry, or is made for one.
pub(crate) const RETRY: &str = "stormbreak-retry";
/// Of a response: the milliseconds after which an overload may be over.
pub(crate) const OVERLOADED: &str = "stormbreak-overloaded-ms";

/// Replaces any that a proxy has copied from its own request.
pub(super) fn announce(headers: &mut HeaderMap, attempt: Sending) {
    let millis =
        |cutoff: crate::time::Time| cutoff.since(tokio_now()).as_nanos().div_ceil(1_000_000);
    let time_left = attempt.cutoff.and_then(|at| u64::try_from(millis(at)).ok());
    for (name, value) in [
        (TIME_LEFT, time_left),
        (RETRY, attempt.is_retry.then_some(1)),
    ] {
        match value {
            // A map too full for one more header goes without it.
            Some(value) => _ = headers.try_insert(name, HeaderValue::from(value)),
            None => _ = headers.remove(name),
        }
    }
}

/// `None` for anything but a whole number that fits.
pub(crate) fn number(value: &HeaderValue) -> Option<u32> {
    value.to_str().ok()?.parse().ok()
}

pub(crate) fn duration(millis: &HeaderValue) -> Option<Duration> {
    number(millis).map(|millis| Duration::from_millis(millis.into()))
}

pub(crate) fn millis(headers: &HeaderMap, name: &str) -> Option<Duration> {
    duration(headers.get(name)?)
}
