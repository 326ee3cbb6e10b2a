//! Retries with no runtime: `cargo run -p stormbreak --example blocking`.

use std::io;

use stormbreak::{EventKind, Policy};

fn main() -> Result<(), stormbreak::Error<io::Error>> {
    let policy = Policy::default();
    policy.observe(|event| {
        if let EventKind::Waiting { wait, .. } = event.kind() {
            println!("attempt {} failed; waiting {wait:.0?}", event.attempt());
        }
    });

    let mut locked_for = 2;
    let take_lock = || {
        if locked_for == 0 {
            return Ok("the lock");
        }
        locked_for -= 1;
        Err(io::Error::from(io::ErrorKind::WouldBlock))
    };
    let taken = policy
        .retry_blocking(take_lock)
        .when(|error| error.kind() == io::ErrorKind::WouldBlock)
        .call()?;
    println!("got {taken}");
    Ok(())
}
