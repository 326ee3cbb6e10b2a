//! Why a line holds no event. It is asked once for a set of logs, so it need not be quick.

use serde::Deserialize;
use serde_json::Value;

use crate::line::{Attempt, Call, Header, Kind, Request};

/// What to tell the owner of a log that was saved as one array.
pub(super) const IN_AN_ARRAY: &str = "it opens a JSON array, and a log holds one event a line; pipe \
    it through `jq -c '.[]'` and name `-` as the file";

/// Whether `line` starts an array of objects. A prefix such as `[pod/a]` does not.
pub fn opens_an_array(line: &[u8]) -> bool {
    let after = line.trim_ascii_start().strip_prefix(b"[");
    after.is_some_and(|rest| matches!(rest.trim_ascii_start().first(), None | Some(b'{')))
}

pub(super) fn reason(line: &[u8]) -> String {
    if opens_an_array(line) {
        return IN_AN_ARRAY.to_owned();
    }
    let Some(brace) = memchr::memchr(b'{', line) else {
        return "it holds no JSON object".to_owned();
    };
    let mut values = serde_json::Deserializer::from_slice(&line[brace..]).into_iter::<Value>();
    match values.next() {
        Some(Ok(object)) => match Header::deserialize(&object) {
            Err(error) => format!("it is no line of an agent's log ({error})"),
            Ok(header) if header.event == Kind::Unknown => "its `event` is unknown".to_owned(),
            Ok(header) => {
                let error = match header.event {
                    Kind::Request => Request::deserialize(&object).err(),
                    Kind::Attempt => Attempt::deserialize(&object).err(),
                    Kind::Call => Call::deserialize(&object).err(),
                    _ => None,
                };
                let detail = error.map(|error| format!(" ({error})")).unwrap_or_default();
                format!(
                    "it lacks a field of a {}, or has a wrong one{detail}",
                    object["event"]
                )
            }
        },
        Some(Err(error)) if !error.is_eof() => "its JSON is damaged".to_owned(),
        _ => "its JSON is cut short, or goes on in the next line".to_owned(),
    }
}
