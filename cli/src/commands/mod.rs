//! One module for each subcommand: its arguments and its wiring.

pub(crate) mod plot;
pub(crate) mod stability;
