//! What the agents share, tested from outside.
#![allow(clippy::unwrap_used)]

mod log;
