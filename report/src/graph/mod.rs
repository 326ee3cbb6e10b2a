//! What the results of a graph of services show: where load multiplied, which service fell first,
//! which timeouts do not nest, and which part of a large graph is worth drawing.

mod fall;
mod focus;
mod health;
mod lane;
mod nesting;
mod sentences;

pub(crate) use fall::Trouble;
pub(crate) use focus::{Focus, Link};
pub(crate) use lane::{Lane, MULTIPLIED, lanes, worst_service};
pub(crate) use nesting::loose_timeouts;
pub(crate) use sentences::{first_falls, multiplied};
