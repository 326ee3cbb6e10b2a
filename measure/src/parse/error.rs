//! Why logs are refused, and the limits past which they are.

use std::io;

use stormbreak_scenario::bounds;

use crate::line::{MOST_LANES, SENT_NAME_BYTES};

/// The most bytes in one line.
pub const LINE_BYTES: usize = 1 << 20;
/// The most lanes in one set of logs.
pub const LANES: usize = MOST_LANES;
/// The most distinct disturbances in one set of logs.
pub const DISTURBANCES: usize = 100_000;
/// The most bytes in the name of a lane, a client or a service. An agent logs a byte that is not
/// UTF-8 as a character of three.
pub const NAME_BYTES: usize = 3 * SENT_NAME_BYTES;
/// The most clients and services in one lane.
pub const PARTIES: usize = bounds::CLIENTS + bounds::SERVICES;
/// The most hops in one lane: all that a scenario may have, and a stranger's to each service.
pub const HOPS: usize = PARTIES + bounds::HOPS;
/// The most bytes in one hop's own policy settings.
pub const HOP_POLICY_BYTES: usize = 8 << 10;

/// What errors call one of the [`PARTIES`].
pub(super) const PARTY: &str = "client or service";

/// Why logs gave no results.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// A log could not be read.
    #[error("cannot read {log}: {cause}")]
    Unreadable {
        /// Its name.
        log: String,
        /// Why not.
        cause: io::Error,
    },
    /// A line is of a newer format, or passes a limit.
    #[error("{log}:{line}: {problem}")]
    Refused {
        /// The log's name.
        log: String,
        /// The line's number, from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// No line told of a request, an attempt or a call.
    #[error(
        "no events to plot: found no request, attempt or call of agent_a or agent_b \
         (lines skipped: {skipped_lines}){}",
        first_skipped.as_ref().map(|why| format!("; {why}")).unwrap_or_default()
    )]
    NoEvents {
        /// Lines that held something else.
        skipped_lines: u64,
        /// Where the first of them is, and why it was skipped.
        first_skipped: Option<String>,
    },
    /// The temporary file that a large log needs could not be used.
    #[error("cannot sort a large log in {folder}: {0}", folder = std::env::temp_dir().display())]
    Scratch(io::Error),
}

impl ParseError {
    /// Whether the logs are at fault, rather than this machine.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Scratch(_))
    }
}

pub(super) fn one_too_many(what: &str, most: usize) -> String {
    format!("this is one {what} more than the limit of {most}")
}
