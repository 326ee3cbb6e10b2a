//! What the agents agree on when they talk: their headers, a service's status, and how long a connection lasts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// The lane whose queue a request joins, as written by [`encode_name`].
pub const LANE: HeaderName = HeaderName::from_static("stormbreak-lane");
/// The id of the call that a request belongs to.
pub const CALL: HeaderName = HeaderName::from_static("stormbreak-call");
/// The attempt's number, from 1.
pub const ATTEMPT: HeaderName = HeaderName::from_static("stormbreak-attempt");
/// The client or service that calls, as written by [`encode_name`], where there are several services.
pub const CALLER: HeaderName = HeaderName::from_static("stormbreak-caller");
/// What the client's call drew, which decides the hops that it needs.
pub const KEY: HeaderName = HeaderName::from_static("stormbreak-key");
/// The milliseconds until the request, or one that it is dropped with, times out. It lets a service
/// tell a caller that timed out from one whose hedge won.
pub const PATIENCE: HeaderName = HeaderName::from_static("stormbreak-patience-ms");
/// On an answer: the request was refused for lack of room, not failed by a fault.
pub const QUEUE_FULL: HeaderName = HeaderName::from_static("stormbreak-queue-full");

/// An agent closes a connection that has been idle for this long.
pub const IDLE_CONNECTION_LIMIT: Duration = Duration::from_secs(60);

/// An agent waits this long for a JSON body, and for each part of any other.
pub const BODY_LIMIT: Duration = Duration::from_secs(10);

/// What `GET /service` answers: how one of several services is doing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ServiceStatus {
    /// Its name.
    pub name: String,
    /// Requests that it serves at once in the default mode, if there is a limit.
    pub workers: Option<u32>,
    /// Requests a second that it can then answer while all is well, if there is a limit.
    pub capacity: Option<f64>,
    /// Each lane that has been used, by its name.
    pub lanes: BTreeMap<String, LaneStatus>,
}

/// One lane at one service.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LaneStatus {
    /// Requests that have arrived.
    pub requests: u64,
    /// Those that were marked as retries.
    pub retries: u64,
    /// Those that it has failed or refused.
    pub failed: u64,
    /// Requests that wait.
    pub queue_depth: usize,
    /// Requests that have a worker.
    pub in_service: usize,
}

/// Percent-encodes a name, which may be any text, for a header.
pub fn encode_name(name: &str) -> HeaderValue {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    HeaderValue::try_from(utf8_percent_encode(name, ESCAPED).to_string())
        .expect("percent-encoding leaves only visible ASCII")
}

/// Undoes [`encode_name`].
pub fn decode_name(value: &HeaderValue) -> Cow<'_, str> {
    percent_decode(value.as_bytes()).decode_utf8_lossy()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_a_header() {
        for name in ["full-jitter", " 100% \"naïve\"\r\n", "%41", "列"] {
            assert_eq!(decode_name(&encode_name(name)), name);
        }
    }
}
