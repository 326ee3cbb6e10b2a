//! Both real binaries, talking over loopback.
#![allow(clippy::unwrap_used)]

mod calls;
mod controls;
mod graph;
mod page;
mod process;
#[cfg(unix)]
mod running;
