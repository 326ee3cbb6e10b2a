//! One request to whatever is steered, and whether its failure may pass.

use std::time::Duration;

use stormbreak_service::client::{Client, RequestBuilder, StatusCode, Url};

/// Telemetry that takes longer than this to come is too old to act on.
const PATIENCE: Duration = Duration::from_millis(1500);
const MOST_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(super) enum Trouble {
    /// It may answer next time.
    Unavailable(String),
    /// It will say the same next time.
    Refused(String),
}

pub(super) fn client(base: Url) -> anyhow::Result<Client> {
    Ok(Client::new(base, PATIENCE, MOST_BYTES)?)
}

/// `what` names the request in a message.
pub(super) async fn send(
    client: &Client,
    what: &str,
    request: RequestBuilder,
) -> Result<Vec<u8>, Trouble> {
    let reply = (client.send(request).await)
        .map_err(|cause| Trouble::Unavailable(format!("{what} failed: {cause}")))?;
    if reply.body.len() > MOST_BYTES {
        let problem = format!("{what} gave over {} MB", MOST_BYTES >> 20);
        return Err(Trouble::Unavailable(problem));
    }
    let status = reply.status;
    if status.is_success() {
        return Ok(reply.body);
    }
    let reason = reply.error();
    let reason = reason.unwrap_or_else(|| String::from_utf8_lossy(&reply.body).trim().to_owned());
    let problem = format!("{what} got {status}: {reason:.400}");
    Err(match status {
        StatusCode::UNAUTHORIZED => {
            Trouble::Refused(format!("{problem}; set ADMIN_TOKEN to the agent's token"))
        }
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
            Trouble::Unavailable(problem)
        }
        _ if status.is_server_error() => Trouble::Unavailable(problem),
        _ => Trouble::Refused(problem),
    })
}
