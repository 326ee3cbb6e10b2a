//! All that differs between the set-ups that are compared.

use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::error_handling::HandleErrorLayer;
use axum::http::StatusCode;
use stormbreak::http::Retry;
use stormbreak::reqwest::{Client, client_from};
use stormbreak::{Mode, Settings, Shield};
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;

#[derive(Clone, Copy)]
pub(crate) enum Protection {
    /// Timeouts, and retries with backoff and jitter.
    Plain,
    /// The same, and each server refuses requests beyond this many at once.
    Limit(u16),
    Stormbreak,
}

impl Protection {
    pub(crate) fn server(self, app: Router) -> Router {
        match self {
            Self::Plain => app,
            Self::Limit(most) => app.layer(
                ServiceBuilder::new()
                    .layer(HandleErrorLayer::new(async |_| {
                        StatusCode::SERVICE_UNAVAILABLE
                    }))
                    .load_shed()
                    .layer(GlobalConcurrencyLimitLayer::new(most.into())),
            ),
            Self::Stormbreak => app.layer(Shield::new()),
        }
    }

    pub(crate) fn client(self) -> anyhow::Result<Client> {
        let limits = Settings::new()
            .max_attempts(3)
            .attempt_timeout(Duration::from_secs(1))
            .deadline(Duration::from_secs(3));
        let retry = match self {
            Self::Plain | Self::Limit(_) => Retry::new(limits.mode(Mode::FullJitter).build()?),
            Self::Stormbreak => Retry::new(limits.mode(Mode::Adaptive).build()?).cooperate(true),
        };
        Ok(client_from(reqwest::Client::builder().no_proxy(), retry)?)
    }
}

impl FromStr for Protection {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        match name {
            "plain" => Ok(Self::Plain),
            "stormbreak" => Ok(Self::Stormbreak),
            _ => (name.strip_prefix("limit-"))
                .and_then(|most| most.parse().ok().map(Self::Limit))
                .context("expected plain, stormbreak, or a limit such as limit-20"),
        }
    }
}
