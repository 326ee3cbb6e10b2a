//! How values are spelled in files.

pub mod duration;
mod scalar;
pub mod share;
