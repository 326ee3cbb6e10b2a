//! How keys and values are spelled in files.

pub(crate) mod count;
pub mod duration;
pub mod foreign;
pub(crate) mod scalar;
pub mod share;
