//! Rebuilds a run's results from the agents' logs.
//!
//! The line that says when a lane started may come last, so nothing can be measured until all has
//! been read. Traffic lines are therefore boiled down to small records, which are sorted (on disk,
//! if there are many) and then replayed through the same recorder that the simulator uses.

mod context;
mod coverage;
mod decode;
mod error;
mod graph;
mod hops;
mod lines;
mod names;
mod outline;
mod replay;
mod skipped;
mod sorter;
mod traffic;
mod warnings;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::results::Results;

use context::Context;
use decode::Decoded;
pub use error::{
    DISTURBANCES, HOP_POLICY_BYTES, HOPS, LANES, LINE_BYTES, NAME_BYTES, PARTIES, ParseError,
};
pub use lines::Lines;
pub use skipped::opens_an_array;
use sorter::Sorter;

/// What a set of logs held.
#[derive(Debug)]
pub struct Parsed {
    /// The figures and series. Their engine is `log`.
    pub results: Results,
    /// Lines that held an event.
    pub events: u64,
    /// Lines that held something else, or were cut short. Blank lines are not counted.
    pub skipped_lines: u64,
    /// Where the first of them is, and why it was skipped.
    pub first_skipped: Option<String>,
}

/// Reads logs from files. `-` is standard input, and a file named twice is read once.
///
/// # Errors
///
/// See [`ParseError`].
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Parsed, ParseError> {
    let mut parser = Parser::default();
    let mut seen = HashSet::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if path == Path::new("-") {
            parser.feed("standard input", io::stdin().lock())?;
        } else if seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            let log = path.display().to_string();
            match File::open(path) {
                Ok(file) => parser.feed(&log, file)?,
                Err(cause) => return Err(ParseError::Unreadable { log, cause }),
            }
        }
    }
    parser.finish()
}

/// Takes any number of logs, in any order.
#[derive(Debug, Default)]
pub struct Parser {
    context: Context,
    records: Sorter,
    events: u64,
    skipped_lines: u64,
    first_skipped: Option<String>,
}

/// A [`ParseError`] that does not yet know its line.
enum Halt {
    Refused(String),
    Scratch(io::Error),
}

impl Parser {
    /// Reads one log to its end. `log` names it in errors.
    ///
    /// # Errors
    ///
    /// See [`ParseError`].
    pub fn feed(&mut self, log: &str, source: impl Read) -> Result<(), ParseError> {
        let mut lines = Lines::new(log, source)?;
        let mut scratch = String::new();
        while let Some(line) = lines.next_line()? {
            let events_before = self.events;
            match decode::each_event(line, &mut scratch, |decoded| self.take(decoded)) {
                Ok(()) => {}
                Err(Halt::Refused(problem)) => return Err(lines.refuse(problem)),
                Err(Halt::Scratch(cause)) => return Err(ParseError::Scratch(cause)),
            }
            // Reading only the start of an array would give figures that look right.
            let all = || memchr::memmem::find_iter(line, br#""event""#).count() as u64;
            let taken = self.events - events_before;
            if skipped::opens_an_array(line) && (1..all()).contains(&taken) {
                return Err(lines.refuse(skipped::IN_AN_ARRAY.to_owned()));
            }
            if self.skipped_lines > 0 && self.first_skipped.is_none() {
                let (why, number) = (skipped::reason(line), lines.number());
                self.first_skipped = Some(format!("{log}:{number} was skipped because {why}"));
            }
        }
        Ok(())
    }

    fn take(&mut self, decoded: Decoded<'_>) -> Result<(), Halt> {
        match decoded {
            Decoded::Event(at, hop, line) => {
                self.events += 1;
                if let Some(record) = self
                    .context
                    .take(at, hop.as_ref(), line)
                    .map_err(Halt::Refused)?
                {
                    self.records.push(record).map_err(Halt::Scratch)?;
                }
            }
            Decoded::Newer(error) => return Err(Halt::Refused(error.to_string())),
            Decoded::Foreign => self.skipped_lines += 1,
        }
        Ok(())
    }

    /// Measures what has been read.
    ///
    /// # Errors
    ///
    /// See [`ParseError`].
    pub fn finish(self) -> Result<Parsed, ParseError> {
        let Self {
            context,
            records,
            events,
            skipped_lines,
            first_skipped,
        } = self;
        if context.lanes.iter().all(|lane| lane.traffic.is_none()) {
            return Err(ParseError::NoEvents {
                skipped_lines,
                first_skipped,
            });
        }
        let results = replay::replay(&context, records).map_err(ParseError::Scratch)?;
        Ok(Parsed {
            results,
            events,
            skipped_lines,
            first_skipped,
        })
    }
}
