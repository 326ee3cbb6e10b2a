//! The scenario crate, used as the engines use it.

mod builtin;
