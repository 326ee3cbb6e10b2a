//! Splits a log into lines, whatever its encoding and line ends, in a buffer of fixed size.

use std::io::{self, Read};

use stormbreak_scenario::encoding::utf8_reader;

use super::error::{LINE_BYTES, ParseError};
use super::skipped::{IN_AN_ARRAY, opens_an_array};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

/// The lines of one log.
pub struct Lines<'a> {
    log: &'a str,
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is read but not yet handed out, and has no line end before `searched`.
    start: usize,
    searched: usize,
    end: usize,
    /// The number of the line last handed out, and of the one that starts at `start`.
    number: u64,
    next_number: u64,
    exhausted: bool,
}

impl<'a> Lines<'a> {
    /// `log` names it in errors.
    pub fn new(log: &'a str, source: impl Read + 'a) -> Result<Self, ParseError> {
        let source = utf8_reader(source).map_err(|cause| unreadable(log, cause))?;
        Ok(Self {
            log,
            source: Box::new(source),
            buffer: vec![0; LINE_BYTES + 1],
            start: 0,
            searched: 0,
            end: 0,
            number: 0,
            next_number: 1,
            exhausted: false,
        })
    }

    /// The next line that is not blank, without its line end.
    pub fn next_line(&mut self) -> Result<Option<&[u8]>, ParseError> {
        loop {
            self.number = self.next_number;
            let unsearched = &self.buffer[self.searched..self.end];
            let line = match memchr::memchr2(b'\n', b'\r', unsearched) {
                Some(offset) => self.start..self.searched + offset,
                None if !self.exhausted => {
                    self.refill()?;
                    continue;
                }
                None if self.start == self.end => return Ok(None),
                None => self.start..self.end,
            };
            self.next_number += u64::from(self.buffer.get(line.end) == Some(&b'\n'));
            self.start = self.end.min(line.end + 1);
            self.searched = self.start;
            if self.number == 1 && self.buffer[line.clone()].starts_with(GZIP_MAGIC) {
                let advice =
                    "it is compressed; pipe it through `gzip -dc` and name `-` as the file";
                return Err(unreadable(self.log, io::Error::other(advice)));
            }
            if !self.buffer[line.clone()].trim_ascii_start().is_empty() {
                return Ok(Some(&self.buffer[line]));
            }
        }
    }

    /// The number of the line last handed out.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The error for the line last handed out.
    pub(super) fn refuse(&self, problem: String) -> ParseError {
        ParseError::Refused {
            log: self.log.to_owned(),
            line: self.number,
            problem,
        }
    }

    fn refill(&mut self) -> Result<(), ParseError> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        (self.start, self.searched) = (0, self.end);
        if self.end == self.buffer.len() {
            if opens_an_array(&self.buffer) {
                return Err(self.refuse(IN_AN_ARRAY.to_owned()));
            }
            let limit = LINE_BYTES >> 20;
            return Err(self.refuse(format!(
                "this line is longer than the limit of {limit} MiB; a log holds one event a line"
            )));
        }
        match self.source.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.exhausted = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(unreadable(self.log, cause)),
        }
        Ok(())
    }
}

fn unreadable(log: &str, cause: io::Error) -> ParseError {
    let log = log.to_owned();
    ParseError::Unreadable { log, cause }
}
