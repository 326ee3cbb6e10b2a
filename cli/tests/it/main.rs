//! The `stormbreak` binary, as its users run it.
#![allow(clippy::unwrap_used)]

mod dirb;
mod help;
mod interop;
mod live;
mod plot;
mod release;
mod sim;
mod stability;
mod tune;

use std::path::Path;
use std::process::Command;

/// What a finished command left.
struct Ran {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

/// The binary, to be run in `folder`.
fn stormbreak(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stormbreak"));
    command.current_dir(folder);
    command
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().expect("the binary starts");
    Ran {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}
