//! Both real binaries, talking over loopback.
#![allow(clippy::unwrap_used)]

mod calls;
mod controls;
mod page;
mod process;
#[cfg(unix)]
mod running;
