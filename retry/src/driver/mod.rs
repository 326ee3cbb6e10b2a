//! Thin loops that run an operation as the core tells them to.

pub(crate) mod blocking;
pub(crate) mod clock;
#[cfg(feature = "tokio")]
pub(crate) mod future;
#[cfg(feature = "tokio")]
pub(crate) mod lending;
pub(crate) mod observed;
pub(crate) mod progress;
#[cfg(feature = "tokio")]
mod race;
#[cfg(feature = "tokio")]
pub(crate) mod retrying;
