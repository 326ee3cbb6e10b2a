//! Messages for whoever started the agent.

use std::io::{self, Write};

/// Writes a line to standard error, and carries on if that is closed.
pub(crate) fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
