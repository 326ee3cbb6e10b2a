//! The two routes of agent_a that a controller uses.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stormbreak_dirb::Telemetry;
use stormbreak_measure::Knobs;
use stormbreak_service::client::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use stormbreak_service::client::{Client, Method, StatusCode, Url};

/// Telemetry that takes longer than this to come is too old to act on.
const PATIENCE: Duration = Duration::from_millis(1500);
const MOST_BYTES: usize = 4 << 20;

/// One mode of a running agent_a.
#[derive(Debug)]
pub struct Agent {
    client: Client,
    /// Sent with a change of settings, and with nothing else, since they may hold the token.
    change_headers: HeaderMap,
}

#[derive(Debug)]
pub(super) enum AgentError {
    /// It may answer next time.
    Unavailable(String),
    /// It will say the same next time.
    Refused(String),
}

impl Agent {
    /// Checks the address and the token. Nothing is sent yet.
    pub fn new(url: &str, mode: &str, admin_token: Option<&str>) -> Result<Self> {
        const EXPECTED: &str = "URL must be agent_a's address, such as http://127.0.0.1:8000";
        let mut base = Url::parse(url).context(EXPECTED)?;
        ensure!(base.scheme() == "http", "{EXPECTED}");
        base.query_pairs_mut().clear().append_pair("mode", mode);
        let mut change_headers = HeaderMap::new();
        change_headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(token) = admin_token.map(str::trim).filter(|token| !token.is_empty()) {
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
                .context("ADMIN_TOKEN cannot be sent in a header")?;
            bearer.set_sensitive(true);
            change_headers.insert(AUTHORIZATION, bearer);
        }
        Ok(Self {
            client: Client::new(base, PATIENCE, MOST_BYTES)?,
            change_headers,
        })
    }

    pub(super) async fn telemetry(&self) -> Result<Telemetry, AgentError> {
        let body = self.exchange(Method::GET, "/telemetry", None).await?;
        Telemetry::from_json(&body).map_err(|error| AgentError::Unavailable(error.to_string()))
    }

    /// The agent lays this over the settings in force, so the other keys stay as they are.
    pub(super) async fn set_budget(&self, knobs: Knobs) -> Result<(), AgentError> {
        let change = json!({"budget": knobs.budget()});
        self.exchange(Method::PUT, "/policy", Some(change))
            .await
            .map(drop)
    }

    async fn exchange(
        &self,
        method: Method,
        route: &str,
        change: Option<Value>,
    ) -> Result<Vec<u8>, AgentError> {
        let what = format!("{method} {route}");
        let mut request = self.client.request(method, route, None);
        if let Some(change) = change {
            let headers = self.change_headers.clone();
            request = request.headers(headers).body(change.to_string());
        }
        let reply = (self.client.send(request).await)
            .map_err(|cause| AgentError::Unavailable(format!("{what} failed: {cause}")))?;
        if reply.body.len() > MOST_BYTES {
            let problem = format!("{what} gave over {} MB", MOST_BYTES >> 20);
            return Err(AgentError::Unavailable(problem));
        }
        let status = reply.status;
        if status.is_success() {
            return Ok(reply.body);
        }
        let reason = reply.error();
        let reason = reason.as_deref().unwrap_or("no reason given");
        let problem = format!("{what} got {status}: {reason:.400}");
        Err(match status {
            StatusCode::UNAUTHORIZED => {
                AgentError::Refused(format!("{problem}; set ADMIN_TOKEN to the agent's token"))
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                AgentError::Unavailable(problem)
            }
            _ if status.is_server_error() => AgentError::Unavailable(problem),
            _ => AgentError::Refused(problem),
        })
    }
}
