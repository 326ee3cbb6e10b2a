//! Thin loops that run an operation as the core tells them to.

pub(crate) mod blocking;
pub(crate) mod clock;
#[cfg(feature = "tokio")]
pub(crate) mod future;
pub(crate) mod progress;
#[cfg(feature = "tokio")]
pub(crate) mod retrying;
