//! The `stormbreak` command.

fn main() {}
