//! How a command ends: 0 done, 1 a run or a requirement failed, 2 bad usage or input.

use std::fmt;
use std::process::ExitCode;

use stormbreak_measure::require::RequirementError;
use stormbreak_scenario::InputError;

use crate::console;

#[derive(Debug)]
struct BadInput(anyhow::Error);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for BadInput {}

/// Marks an error as the user's to correct. [`InputError`] and [`RequirementError`] need no mark.
pub(crate) fn bad_input(error: impl Into<anyhow::Error>) -> anyhow::Error {
    BadInput(error.into()).into()
}

/// Prints a command's error, if any, and gives the exit status.
pub(crate) fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    console::note(format_args!("error: {error:#}"));
    let is_bad_input = error.chain().any(|cause| {
        cause.is::<BadInput>() || cause.is::<InputError>() || cause.is::<RequirementError>()
    });
    ExitCode::from(if is_bad_input { 2 } else { 1 })
}
