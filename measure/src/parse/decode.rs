//! Finds the event in a line, under whatever a log collector has put around it.

use serde::Deserialize;
use serde::de::value::Error as ValueError;
use serde::de::{IgnoredAny, IntoDeserializer};
use stormbreak_scenario::version::{LOG, VersionError};

use crate::line::{
    Attempt, Budget, Call, Disturbance, DisturbanceEnd, Ends, Header, Hop, Kind, Note, Policy,
    Request, Run, Service, Timestamp, Wait,
};

const ESCAPE: char = '\x1b';
/// How every line starts as the agents write it.
const OPENING: &str = r#"{"version":"#;
/// Bounds the work on one line, since each try may read to its end.
const MOST_JOINED: usize = 16;

pub(super) enum Decoded<'a> {
    Event(Timestamp, Option<Ends<'a>>, Line<'a>),
    /// One of our events, in a format that this build does not know.
    Newer(VersionError),
    Foreign,
}

pub(super) enum Line<'a> {
    Request(Request<'a>),
    Attempt(Attempt<'a>),
    Wait(Wait<'a>),
    Call(Call<'a>),
    Run(Run),
    Policy(Policy),
    Budget(Budget),
    Disturbance(Disturbance),
    DisturbanceEnd(DisturbanceEnd),
    Service(Service),
    // Boxed so that traffic lines are not moved about at its size.
    Hop(Box<Hop>),
    Note(Note),
    /// One of ours that no figure depends on.
    Other,
}

/// The `hop` of a line, wherever in it that stands.
#[derive(Deserialize)]
struct HopField<'a> {
    #[serde(borrow)]
    hop: Option<Ends<'a>>,
}

/// A line as Docker's `json-file` driver stores it.
#[derive(Deserialize)]
struct Stored {
    log: String,
}

/// Hands `take` each thing that `line` holds, which is nearly always one.
pub(super) fn each_event<E>(
    line: &[u8],
    scratch: &mut String,
    mut take: impl FnMut(Decoded<'_>) -> Result<(), E>,
) -> Result<(), E> {
    // A prefix need not be UTF-8, so it is dropped before the check.
    let from_brace = memchr::memchr(b'{', line).map_or(&[][..], |brace| &line[brace..]);
    let untouched = str::from_utf8(from_brace).ok().and_then(split_header);
    if let Some((header, hop, fields)) = untouched {
        // Copying the fields costs less than having the JSON parser step over the header.
        scratch.clear();
        scratch.extend(["{", fields]);
        if let Some((decoded, after)) = decode_body(header, hop, scratch)
            && !after.contains('{')
        {
            return take(decoded);
        }
    }
    let plain = without_colours(&String::from_utf8_lossy(from_brace));
    let plain = serde_json::from_str(&plain).map_or(plain, |stored: Stored| stored.log);

    // A file that lacks its last line end, or whose writer was killed, runs on into the next one.
    let mut rest = &plain[plain.find('{').unwrap_or(0)..];
    let (mut found_any, mut tries) = (false, 0..MOST_JOINED);
    loop {
        let after = match decode(rest) {
            Some((decoded, after)) => {
                found_any = true;
                take(decoded)?;
                after
            }
            None if rest.starts_with(OPENING) => {
                found_any = true;
                take(Decoded::Foreign)?;
                &rest[1..]
            }
            None => rest,
        };
        match after.find(OPENING) {
            Some(next) if tries.next().is_some() => rest = &after[next..],
            None if found_any => return Ok(()),
            _ => return take(Decoded::Foreign),
        }
    }
}

/// Reads the JSON object that `text` starts with, and gives what follows it too.
fn decode(text: &str) -> Option<(Decoded<'_>, &str)> {
    decode_body(body(text, |header| header)?.0, None, text)
}

/// `hop` is given if it has been taken off the line already.
fn decode_body<'a>(
    header: Header,
    mut hop: Option<Ends<'a>>,
    text: &'a str,
) -> Option<(Decoded<'a>, &'a str)> {
    if header.event == Kind::Unknown {
        return None;
    }
    // Nothing writes version 0, but it has always been read.
    if let Err(error) = LOG.check(&header.version.max(1).into()) {
        return Some((Decoded::Newer(error), ""));
    }
    if header.version >= 2 && hop.is_none() {
        hop = body(text, |field: HopField<'_>| field.hop)?.0;
    }
    let (line, rest) = match header.event {
        Kind::Request => body(text, Line::Request),
        Kind::Attempt => body(text, Line::Attempt),
        Kind::Wait => body(text, Line::Wait),
        Kind::Call => body(text, Line::Call),
        // What holds for one hop must not be taken for the lane.
        _ if hop.is_some() => body(text, |_: IgnoredAny| Line::Other),
        Kind::Run => body(text, Line::Run),
        Kind::Policy => body(text, Line::Policy),
        Kind::Budget => body(text, Line::Budget),
        Kind::Disturbance => body(text, Line::Disturbance),
        Kind::Note => body(text, Line::Note),
        Kind::DisturbanceEnd => body(text, Line::DisturbanceEnd),
        Kind::Service => body(text, Line::Service),
        Kind::Hop => body(text, |hop| Line::Hop(Box::new(hop))),
        _ => body(text, |_: IgnoredAny| Line::Other),
    }?;
    Some((Decoded::Event(header.timestamp, hop, line), rest))
}

fn body<'a, T: Deserialize<'a>, U>(
    text: &'a str,
    wrap: impl FnOnce(T) -> U,
) -> Option<(U, &'a str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((wrap(value), text.get(values.byte_offset()..)?))
}

/// Parts a line that is as the agents wrote it into its header, its hop and the fields after those.
fn split_header(text: &str) -> Option<(Header, Option<Ends<'_>>, &str)> {
    let (version, rest) = match text.strip_prefix(OPENING)?.split_at_checked(1)? {
        ("1", rest) => (1, rest),
        ("2", rest) => (2, rest),
        _ => return None,
    };
    let rest = rest.strip_prefix(r#","timestamp":""#)?;
    let (timestamp, rest) = rest.split_at_checked("2026-03-01T12:00:00.000000Z".len())?;
    let rest = rest.strip_prefix(r#"","event":""#)?;
    let (event, rest) = rest.split_at(rest.bytes().position(|byte| byte == b'"')?);
    let event: Result<Kind, ValueError> = Kind::deserialize(event.into_deserializer());
    let header = Header {
        version,
        timestamp: timestamp.parse().ok()?,
        event: event.ok()?,
    };
    let fields = rest.strip_prefix("\",")?;
    if version >= 2
        && let Some(rest) = fields.strip_prefix(r#""hop":"#)
    {
        let (hop, rest) = body(rest, Some)?;
        return Some((header, hop, rest.strip_prefix(',')?));
    }
    Some((header, None, fields))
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
