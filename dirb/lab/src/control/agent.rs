//! The two routes of agent_a that a controller uses.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stormbreak_dirb::Telemetry;
use stormbreak_measure::Knobs;
use stormbreak_service::client::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use stormbreak_service::client::{Client, Method, Url};

use super::exchange::{self, Trouble};

/// One mode of a running agent_a.
#[derive(Debug)]
pub struct Agent {
    client: Client,
    /// Sent with a change of settings, and with nothing else, since they may hold the token.
    change_headers: HeaderMap,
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
            client: exchange::client(base)?,
            change_headers,
        })
    }

    pub(super) async fn telemetry(&self) -> Result<Telemetry, Trouble> {
        let body = self.exchange(Method::GET, "/telemetry", None).await?;
        Telemetry::from_json(&body).map_err(|error| Trouble::Unavailable(error.to_string()))
    }

    /// The agent lays this over the settings in force, so the other keys stay as they are.
    pub(super) async fn set_budget(&self, knobs: Knobs) -> Result<(), Trouble> {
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
    ) -> Result<Vec<u8>, Trouble> {
        let what = format!("{method} {route}");
        let mut request = self.client.request(method, route, None);
        if let Some(change) = change {
            let headers = self.change_headers.clone();
            request = request.headers(headers).body(change.to_string());
        }
        exchange::send(&self.client, &what, request).await
    }
}
