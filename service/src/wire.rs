//! What the agents agree on when they talk: their headers, and how long a connection lasts.

use std::borrow::Cow;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

/// The lane whose queue a request joins, as written by [`encode_name`].
pub const LANE: HeaderName = HeaderName::from_static("stormbreak-lane");
/// The id of the call that a request belongs to.
pub const CALL: HeaderName = HeaderName::from_static("stormbreak-call");
/// The attempt's number, from 1.
pub const ATTEMPT: HeaderName = HeaderName::from_static("stormbreak-attempt");
/// On an answer: the request was refused for lack of room, not failed by a fault.
pub const QUEUE_FULL: HeaderName = HeaderName::from_static("stormbreak-queue-full");

/// An agent closes a connection that has been idle for this long.
pub const IDLE_CONNECTION_LIMIT: Duration = Duration::from_secs(60);

/// The longest lane name or call id, in bytes as sent.
pub const MAX_NAME_BYTES: usize = 1024;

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
