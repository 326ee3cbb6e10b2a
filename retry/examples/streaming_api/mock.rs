//! A text-generating API on loopback. A prompt names the way in which its first requests fail.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::IntoFuture;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::{Response, Result};
use axum::response::IntoResponse;
use axum::routing::post;
use futures_util::{StreamExt, stream};

const WAIT_MS: u64 = 300;

#[derive(Clone)]
pub(crate) struct Api {
    url: String,
    prompts: Arc<Mutex<HashMap<String, History>>>,
}

#[derive(Default)]
struct History {
    requests: u32,
    first: Option<Instant>,
    charges: u32,
}

impl Api {
    pub(crate) async fn start() -> std::io::Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let api = Self {
            url: format!("http://{}/generate", listener.local_addr()?),
            prompts: Arc::default(),
        };
        let router = axum::Router::new().route("/generate", post(generate));
        tokio::spawn(axum::serve(listener, router.with_state(api.clone())).into_future());
        Ok(api)
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// How many times the API acted on this prompt.
    pub(crate) fn charges(&self, prompt: &str) -> u32 {
        self.prompts().get(prompt).map_or(0, |seen| seen.charges)
    }

    fn prompts(&self) -> MutexGuard<'_, HashMap<String, History>> {
        self.prompts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn generate(State(api): State<Api>, prompt: String) -> impl IntoResponse {
    let mut prompts = api.prompts();
    let history = prompts.entry(prompt.clone()).or_default();
    answer(&prompt, history).map_err(|error| error.to_string())
}

fn answer(prompt: &str, history: &mut History) -> Result<Response<Body>> {
    history.requests += 1;
    let waited = history.first.get_or_insert_with(Instant::now).elapsed();
    let status = |code: u16| Response::builder().status(code);
    let error = |kind| Body::from(format!(r#"{{"type":"{kind}"}}"#));
    match (prompt, history.requests) {
        // A retry that comes early is refused again.
        ("rate-limited", _) if waited < Duration::from_millis(WAIT_MS) => status(429)
            .header("retry-after-ms", WAIT_MS)
            .body(error("rate_limited")),
        ("overloaded", 1 | 2) => status(529).body(Body::empty()),
        ("error-event", 1) => events(&[r#"{"type":"overloaded"}"#]),
        ("quota-spent", _) => status(429).body(error("quota_spent")),
        ("crash", 1) => {
            history.charges += 1;
            status(500).body(error("internal"))
        }
        _ => {
            history.charges += 1;
            events(&[r#"{"text":"Hello,"}"#, r#"{"text":" world"}"#])
        }
    }
}

fn events(data: &'static [&str]) -> Result<Response<Body>> {
    let events = stream::iter(data).then(|data| async move {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Ok::<_, Infallible>(format!("data: {data}\n\n"))
    });
    let response = Response::builder().header("content-type", "text/event-stream");
    response.body(Body::from_stream(events))
}
