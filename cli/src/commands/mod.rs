//! One module for each subcommand: its arguments and its wiring.

pub(crate) mod compare;
pub(crate) mod dirb;
pub(crate) mod import;
pub(crate) mod load;
pub(crate) mod plot;
pub(crate) mod scenarios;
pub(crate) mod sim;
pub(crate) mod stability;
pub(crate) mod tune;
pub(crate) mod up;
