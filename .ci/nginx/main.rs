//! A user's program. `.ci/checks/nginx` pastes the snippets of the crate's README into it.

use std::time::Duration;

use stormbreak::http::Outcome;
use stormbreak::reqwest::Client;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main]
async fn main() -> Result {
    let arguments: Vec<String> = std::env::args().collect();
    let url = &arguments[2];
    // README snippet 1
    match &*arguments[1] {
        "post" => {
            let response = client.post(url.replace("page", "down")).send().await?;
            println!("{}", response.status().as_u16());
        }
        "steady" => steady(client, &format!("{url}?again")).await?,
        _ => {}
    }

    let fetch_order = |id: u32| async move { std::io::Result::Ok(id) };
    // README snippet 2
    assert_eq!(order, 7);
    Ok(())
}

/// Calls on a kept-alive connection until a call has needed retries, and fails if any is lost.
async fn steady(client: Client, url: &str) -> Result {
    for _ in 0..2000 {
        let response = client.get(url).send().await?.error_for_status()?;
        let attempts = Outcome::of(response.extensions()).attempts();
        if attempts > 1 {
            println!("the call that met the restart took {attempts} attempts");
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Err("no call met the restart".into())
}
