//! A user's program. `.ci/checks/nginx` pastes the snippets of the crate's README into it.

use stormbreak::http::Outcome;
use stormbreak::reqwest::Client;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[tokio::main]
async fn main() -> Fallible {
    let arguments: Vec<String> = std::env::args().collect();
    let url = &arguments[2];
    // README program
    match &*arguments[1] {
        "post" => {
            let response = client.post(url.replace("page", "down")).send().await?;
            println!("{}", response.status().as_u16());
        }
        "steady" => steady(client, &format!("{url}?again")).await?,
        _ => {}
    }

    let address = url.split('/').nth(2).ok_or("the URL has no host")?;
    connect(&Policy::default(), address).await?;
    Ok(())
}

/// Starts 100 calls a second for 8 s. Fails if any is lost, or if none met the restart.
async fn steady(client: Client, url: &str) -> Fallible {
    let mut ticks = tokio::time::interval(Duration::from_millis(10));
    let mut calls = Vec::new();
    for _ in 0..800 {
        ticks.tick().await;
        calls.push(tokio::spawn(client.get(url).send()));
    }
    let mut retries = 0;
    for call in calls {
        let response = call.await??.error_for_status()?;
        retries += Outcome::of(response.extensions()).attempts() - 1;
    }
    println!("800 calls took {retries} retries");
    if retries == 0 {
        return Err("no call met the restart".into());
    }
    Ok(())
}
