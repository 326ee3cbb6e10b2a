//! What the readers of access logs share.

use std::io::Read;

use anyhow::Result;
use stormbreak_measure::parse::Lines;

use super::timeline::{Record, Skipped, Timeline};

/// A log may start with this many lines of something else, such as a proxy's own messages.
const MOST_OTHER_LINES: usize = 5_000;

/// Hands over the record in a line, if the line is of one format.
pub(super) type Reader = fn(&str, &mut dyn FnMut(&Record<'_>)) -> Option<()>;

pub(super) fn suits(read_line: Reader, head: &str) -> bool {
    let mut lines = head
        .split(['\n', '\r'])
        .filter(|line| !line.is_empty())
        .take(MOST_OTHER_LINES);
    lines.any(|line| read_line(line, &mut |_| {}).is_some())
}

pub(super) fn read(
    name: &str,
    source: impl Read,
    read_line: Reader,
    timeline: &mut Timeline,
) -> Result<()> {
    let (mut lines, mut skipped) = (Lines::new(name, source)?, Skipped::default());
    while let Some(line) = lines.next_line()? {
        let mut add = |record: &Record<'_>| timeline.add(record);
        // Checking for UTF-8 is much quicker than mending it.
        let read = match str::from_utf8(line) {
            Ok(line) => read_line(line, &mut add),
            Err(_) => read_line(&String::from_utf8_lossy(line), &mut add),
        };
        if read.is_none() {
            skipped.add(lines.number());
        }
    }
    timeline
        .notes
        .extend(skipped.note(name, "is not in the log's format"));
    Ok(())
}

/// The time and the request of `... [TIME] "REQUEST" STATUS ...`, its status, and the fields after.
pub(super) fn opening(line: &str) -> Option<(&str, &str, u16, Fields<'_>)> {
    let (before, rest) = line.split_once("] \"")?;
    let (_, time) = before.rsplit_once('[')?;
    let mut fields = Fields(&line[line.len() - rest.len() - 1..]);
    let (request, status) = (fields.next()?.text, fields.next()?.text.parse().ok()?);
    Some((time, request, status, fields))
}

/// The words of a line, where one in quotes may hold spaces.
pub(super) struct Fields<'a>(&'a str);

pub(super) struct Field<'a> {
    pub(super) text: &'a str,
    pub(super) is_quoted: bool,
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        let rest = self.0.trim_ascii_start();
        let (is_quoted, rest) = rest
            .strip_prefix('"')
            .map_or((false, rest), |inside| (true, inside));
        let bytes = rest.as_bytes();
        let end = match is_quoted {
            // Envoy does not escape a quote inside a field, so only one before a space ends it.
            true => memchr::memchr_iter(b'"', bytes)
                .find(|&at| bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace))?,
            false if rest.is_empty() => return None,
            false => bytes
                .iter()
                .position(|&it| it == b' ')
                .unwrap_or(rest.len()),
        };
        self.0 = &rest[end + usize::from(is_quoted)..];
        Some(Field {
            text: &rest[..end],
            is_quoted,
        })
    }
}

/// A length of time in some unit, as seconds. Logs write `-` for none.
pub(super) fn seconds(text: &str, unit: f64) -> Option<f64> {
    let secs = text.parse::<f64>().ok()? * unit;
    (0.0..1e7).contains(&secs).then_some(secs)
}

pub(super) fn is_an_id(text: &str) -> bool {
    !matches!(text, "" | "-")
}
