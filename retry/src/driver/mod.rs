//! Thin loops that run an operation as the core tells them to.

#[cfg(feature = "tokio")]
pub(crate) mod adapter;
pub(crate) mod blocking;
pub(crate) mod clock;
#[cfg(feature = "tokio")]
pub(crate) mod future;
#[cfg(feature = "tonic-014")]
pub(crate) mod late;
#[cfg(feature = "tokio")]
pub(crate) mod lending;
pub(crate) mod observed;
pub(crate) mod progress;
#[cfg(feature = "tokio")]
mod race;
#[cfg(feature = "tokio")]
pub(crate) mod retrying;
