//! The `stormbreak` binary, as its users run it.
#![allow(clippy::unwrap_used)]

mod live;
