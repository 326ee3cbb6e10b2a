//! A reqwest client that retries what is safe to retry:
//! `cargo run -p stormbreak --features reqwest-013 --example reqwest`.

mod support;

use stormbreak::Policy;
use stormbreak::http::Outcome;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = support::flaky_server().await?;
    let client = stormbreak::reqwest::client(Policy::default())?;

    let keyed = client.post(&url).header("Idempotency-Key", "order-17");
    for (name, request) in [
        ("GET", client.get(&url)),
        ("POST", client.post(&url)),
        ("POST with a key", keyed),
    ] {
        let response = request.send().await?;
        let outcome = Outcome::of(response.extensions());
        print!(
            "{name}: {} on attempt {}",
            response.status(),
            outcome.attempts()
        );
        match outcome.stop_reason() {
            Some(reason) => println!(", as {reason}"),
            None => println!(),
        }
    }
    Ok(())
}
