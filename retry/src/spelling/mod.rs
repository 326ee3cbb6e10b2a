//! How keys and values are spelled in files.

pub mod duration;
#[cfg(feature = "unstable")]
pub mod foreign;
pub(crate) mod scalar;
pub mod share;
