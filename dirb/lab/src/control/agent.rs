//! The two routes of agent_a that a controller uses.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, redirect};
use serde_json::{Value, json};
use stormbreak_dirb::Telemetry;
use stormbreak_measure::Knobs;

/// Telemetry that takes longer than this to come is too old to act on.
const PATIENCE: Duration = Duration::from_millis(1500);
const MOST_BYTES: usize = 4 << 20;

/// One mode of a running agent_a.
#[derive(Debug)]
pub struct Agent {
    client: Client,
    base: Url,
    mode: String,
    authorization: Option<HeaderValue>,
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
        let base = Url::parse(url).context(EXPECTED)?;
        ensure!(base.scheme() == "http", "{EXPECTED}");
        let token = admin_token.map(str::trim).filter(|token| !token.is_empty());
        let authorization = token
            .map(|token| HeaderValue::try_from(format!("Bearer {token}")))
            .transpose();
        let mut authorization = authorization.context("ADMIN_TOKEN cannot be sent in a header")?;
        authorization
            .iter_mut()
            .for_each(|header| header.set_sensitive(true));
        // The token goes to the address that was given and nowhere else.
        let client = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .timeout(PATIENCE)
            .build()?;
        Ok(Self {
            client,
            base,
            mode: mode.to_owned(),
            authorization,
        })
    }

    pub(super) async fn telemetry(&self) -> Result<Telemetry, AgentError> {
        let body = self.exchange(Method::GET, "telemetry", None).await?;
        Telemetry::from_json(&body).map_err(|error| AgentError::Unavailable(error.to_string()))
    }

    /// The agent lays this over the settings in force, so the other keys stay as they are.
    pub(super) async fn set_budget(&self, knobs: Knobs) -> Result<(), AgentError> {
        let change = json!({"budget": knobs.budget()});
        self.exchange(Method::PUT, "policy", Some(change))
            .await
            .map(drop)
    }

    fn request(&self, method: Method, route: &str, body: Option<Value>) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{route}",
            self.base.path().trim_end_matches('/')
        ));
        url.query_pairs_mut()
            .clear()
            .append_pair("mode", &self.mode);
        let request = self.client.request(method, url);
        let Some(body) = body else {
            return request;
        };
        let headers = self
            .authorization
            .iter()
            .map(|token| (AUTHORIZATION, token.clone()));
        request
            .headers(headers.collect())
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string())
    }

    async fn exchange(
        &self,
        method: Method,
        route: &str,
        body: Option<Value>,
    ) -> Result<Vec<u8>, AgentError> {
        let what = format!("{method} /{route}");
        let failed = |error: reqwest::Error| {
            let error = anyhow::Error::from(error.without_url());
            AgentError::Unavailable(format!("{what} failed: {}", error.root_cause()))
        };
        let mut response = self
            .request(method, route, body)
            .send()
            .await
            .map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MOST_BYTES {
                return Err(AgentError::Unavailable(format!(
                    "{what} gave over {} MB",
                    MOST_BYTES >> 20
                )));
            }
        }

        let status = response.status();
        if status.is_success() {
            return Ok(body);
        }
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let reason: String = answer["error"]
            .as_str()
            .unwrap_or("no reason given")
            .chars()
            .take(400)
            .collect();
        let problem = format!("{what} got {status}: {reason}");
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
