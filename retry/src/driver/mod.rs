//! Thin loops that run an operation as the core tells them to.

pub(crate) mod blocking;
pub(crate) mod clock;
#[cfg(feature = "tokio")]
pub(crate) mod future;
#[cfg(feature = "tokio")]
pub(crate) mod lazy;
#[cfg(feature = "tokio")]
pub(crate) mod paced;
pub(crate) mod progress;
