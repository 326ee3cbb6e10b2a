//! The report crate, used as the commands use it.

#![allow(clippy::unwrap_used)]

mod charts;
mod folder;
mod graphs;
mod overview;
mod report;
mod words;
