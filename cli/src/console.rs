//! Writing to the terminal without `println!`, which panics once a pipe has closed.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;
use stormbreak_report::text::printable;

/// Writes `text` to standard output, ending its last line if need be.
///
/// A reader that has gone, such as `head`, is no error: files and exit status still matter.
pub(crate) fn print(text: impl Display) -> anyhow::Result<()> {
    let mut text = text.to_string();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a remark to standard error. It may quote the user's input, so it is made printable.
pub(crate) fn note(text: impl Display) {
    for line in text.to_string().lines() {
        // With standard error gone there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{}", printable(line));
    }
}
