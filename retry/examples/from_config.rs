//! Settings from a file, and a budget at work during an outage:
//! `cargo run -p stormbreak --example from_config [FILE]`.

use std::error::Error;
use std::{env, fs, io};

use stormbreak::Settings;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let text = match env::args().nth(1) {
        Some(path) => fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?,
        None => include_str!("policy.yaml").to_owned(),
    };
    let settings: Settings = serde_saphyr::from_str(&text)?;
    // On a reload, `policy.update(&settings)` takes new settings and keeps the budget's state.
    let policy = settings.build()?;

    let backend = || async { io::Result::<()>::Err(io::ErrorKind::ConnectionRefused.into()) };
    for call in 1..=6 {
        if let Err(error) = policy.retry(backend).await {
            println!("call {call} {error}");
        }
    }
    println!("{} retries were refused", policy.snapshot().budget.refused);
    Ok(())
}
