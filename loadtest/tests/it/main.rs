//! The load generator, live runs and the log parser, used as the command line uses them.

#![allow(clippy::unwrap_used)]

mod parse;
