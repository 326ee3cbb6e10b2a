//! How values are spelled in files.

pub mod duration;
pub(crate) mod scalar;
pub mod share;
