//! Log lines, the log parser and summaries, used as the command line uses them.

#![allow(clippy::unwrap_used)]

mod line;
mod parse;
mod schemas;
mod summary;
