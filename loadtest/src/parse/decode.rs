//! Finds the event in a line, under whatever a log collector has put around it.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error as ValueError;
use stormbreak_service::log::Timestamp;
use stormbreak_service::log::format::{
    Attempt, Call, Disturbance, Header, Kind, Note, Policy, Request, Run, VERSION, Wait,
};

const ESCAPE: char = '\x1b';
/// How every line starts as the agents write it.
const OPENING: &str = r#"{"version":"#;

pub(super) enum Decoded<'a> {
    Event(Timestamp, Line<'a>),
    /// One of our events, in a format that this build does not know.
    Newer(u32),
    Foreign,
}

pub(super) enum Line<'a> {
    Request(Request<'a>),
    Attempt(Attempt<'a>),
    Wait(Wait<'a>),
    Call(Call<'a>),
    Run(Run),
    Policy(Policy),
    Disturbance(Disturbance),
    DisturbanceEnd,
    Note(Note),
    /// One of ours that no figure depends on.
    Other,
}

/// A line as Docker's `json-file` driver stores it.
#[derive(Deserialize)]
struct Stored {
    log: String,
}

/// Hands `take` what `line` holds.
pub(super) fn with_event<T>(line: &[u8], take: impl FnOnce(Decoded<'_>) -> T) -> T {
    // A prefix need not be UTF-8, so it is dropped before the check.
    let from_brace = memchr::memchr(b'{', line).map_or(&[][..], |brace| &line[brace..]);
    if let Some(decoded) = str::from_utf8(from_brace).ok().and_then(decode) {
        return take(decoded);
    }
    let plain = without_colours(&String::from_utf8_lossy(from_brace));
    let plain = serde_json::from_str(&plain).map_or(plain, |stored: Stored| stored.log);
    // A writer that was killed leaves half a line, to which the next writer's first is joined.
    let starts = [plain.find('{'), plain.rfind(OPENING)];
    let decoded = starts
        .into_iter()
        .find_map(|start| decode(&plain[start?..]));
    take(decoded.unwrap_or(Decoded::Foreign))
}

/// Reads the JSON object that `text` starts with.
fn decode(text: &str) -> Option<Decoded<'_>> {
    let header = header_as_written(text).or_else(|| body(text))?;
    let line = match header.event {
        Kind::Unknown => return None,
        _ if header.version > VERSION => return Some(Decoded::Newer(header.version)),
        Kind::Request => Line::Request(body(text)?),
        Kind::Attempt => Line::Attempt(body(text)?),
        Kind::Wait => Line::Wait(body(text)?),
        Kind::Call => Line::Call(body(text)?),
        Kind::Run => Line::Run(body(text)?),
        Kind::Policy => Line::Policy(body(text)?),
        Kind::Disturbance => Line::Disturbance(body(text)?),
        Kind::Note => Line::Note(body(text)?),
        Kind::DisturbanceEnd => body::<Header>(text).map(|_| Line::DisturbanceEnd)?,
        _ => body::<Header>(text).map(|_| Line::Other)?,
    };
    Some(Decoded::Event(header.timestamp, line))
}

fn body<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()
}

/// Reads the header off the front of an untouched line, which saves parsing the line twice.
fn header_as_written(text: &str) -> Option<Header> {
    let rest = text
        .strip_prefix(OPENING)?
        .strip_prefix(r#"1,"timestamp":""#)?;
    let (timestamp, rest) = rest.split_at_checked("2026-03-01T12:00:00.000000Z".len())?;
    let rest = rest.strip_prefix(r#"","event":""#)?;
    let event = &rest[..rest.bytes().position(|byte| byte == b'"')?];
    let event: Result<Kind, ValueError> = Kind::deserialize(event.into_deserializer());
    Some(Header {
        version: 1,
        timestamp: timestamp.parse().ok()?,
        event: event.ok()?,
    })
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split(ESCAPE);
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| {
        let code_end = piece.split_once(|letter: char| letter.is_ascii_alphabetic());
        code_end.map_or("", |(_, after)| after)
    });
    [first].into_iter().chain(rest).collect()
}
