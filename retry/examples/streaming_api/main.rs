//! POSTs to a streaming, rate-limited API, and checks that no work is done twice:
//! `cargo run -p stormbreak --example streaming_api`.

mod mock;

use std::time::Duration;

use stormbreak::http::{Outcome, Retry};
use stormbreak::reqwest::{Client, client_from};
use stormbreak::{Settings, Verdict};

type BoxError = Box<dyn std::error::Error>;

fn client() -> Result<Client, BoxError> {
    let policy = Settings::new().deadline(Duration::from_secs(30)).build()?;
    let retry = Retry::new(policy).retry_refused(true).peek_body(1024);
    let retry = retry.classify(|reply| match String::from_utf8_lossy(reply.body()) {
        body if body.contains(r#""type":"quota_spent""#) => Some(Verdict::permanent()),
        body if body.contains(r#""type":"overloaded""#) => Some(Verdict::throttled()),
        _ => None,
    });
    Ok(client_from(reqwest::Client::builder().no_proxy(), retry)?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (api, client) = (mock::Api::start().await?, client()?);

    // What the API does to each prompt; then the status, attempts and times charged that follow.
    for (prompt, expected) in [
        ("rate-limited", (200, 2, 1)),
        ("overloaded", (200, 3, 1)),
        ("error-event", (200, 2, 1)),
        ("crash", (500, 1, 1)),
        ("quota-spent", (429, 1, 0)),
    ] {
        let mut response = client.post(api.url()).body(prompt).send().await?;
        let (status, outcome) = (response.status(), Outcome::of(response.extensions()));
        let attempts = outcome.attempts();
        println!("{prompt}: {} on attempt {attempts}", status.as_u16());
        while let Some(chunk) = response.chunk().await? {
            println!("    {}", String::from_utf8_lossy(&chunk).trim_end());
        }
        let seen = (status.as_u16(), attempts, api.charges(prompt));
        assert_eq!(seen, expected, "{prompt}");
    }
    println!("No request that was acted on was sent twice.");
    Ok(())
}

#[test]
fn no_work_is_done_twice() -> Result<(), BoxError> {
    main()
}
