//! The backend, over real loopback sockets.
#![allow(clippy::unwrap_used)]

mod calls;
mod controls;
mod hops;
mod limits;
mod upstream;

use std::net::SocketAddr;
use std::time::Duration;

use agent_b::{AgentB, BackendArgs, Config, Network};
use clap::Parser;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Listener};
use tempfile::NamedTempFile;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Parser)]
struct Flags {
    #[command(flatten)]
    backend: BackendArgs,
}

fn parse(flags: &str) -> Result<Flags, clap::Error> {
    Flags::try_parse_from(["agent_b"].into_iter().chain(flags.split_whitespace()))
}

fn config(flags: &str, scenario: Option<&str>) -> Config {
    let scenario = scenario.map(|file| stormbreak_scenario::parse(file, "test", &[]).unwrap());
    let flags = parse(flags).unwrap().backend;
    (flags.config(scenario.as_ref(), None, "full-jitter")).unwrap()
}

struct Backend {
    agent: AgentB,
    addr: SocketAddr,
    client: reqwest::Client,
    log: Log,
    file: NamedTempFile,
}

impl Backend {
    fn start(flags: &str) -> Self {
        Self::guarded(flags, &Guard::default())
    }

    fn guarded(flags: &str, guard: &Guard) -> Self {
        Self::serve(config(flags, None), guard, |listener, config| {
            Network::of_all(listener, config).unwrap()
        })
    }

    fn serve(
        config: Config,
        guard: &Guard,
        network: impl FnOnce(Listener, &Config) -> Network,
    ) -> Self {
        let file = NamedTempFile::new().unwrap();
        let log = Log::to(file.reopen().unwrap()).unwrap();
        let listener = Listener::loopback().unwrap();
        let addr = listener.addr();
        let network = network(listener, &config);
        Self {
            addr,
            agent: AgentB::standalone(network, config, 100, guard, &log).unwrap(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            log,
            file,
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        (self.client).request(method, format!("http://{}{path}", self.addr))
    }

    fn call(&self) -> RequestBuilder {
        self.request(Method::GET, "/call")
    }

    fn put_faults(&self, body: &'static str) -> RequestBuilder {
        self.request(Method::PUT, "/faults").body(body)
    }

    async fn wait_for_metric(&self, line: &str) {
        let metrics = format!("http://{}/metrics", self.addr);
        self.wait_at(&metrics.parse().unwrap(), line).await;
    }

    async fn wait_at(&self, metrics: &Url, line: &str) {
        let seen = async {
            while !send(self.client.get(metrics.clone()))
                .await
                .1
                .contains(line)
            {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(PATIENCE, seen).await.expect(line);
    }

    /// Stops it, and returns the log's lines whose event starts with `event`.
    async fn stop(self, grace: Duration, event: &str) -> Vec<Value> {
        self.agent.stop(grace).await;
        self.log.close(PATIENCE).unwrap();
        let text = std::fs::read_to_string(self.file.path()).unwrap();
        let lines = text.lines().map(|line| serde_json::from_str(line).unwrap());
        lines
            .filter(|line: &Value| line["event"].as_str().unwrap().starts_with(event))
            .collect()
    }
}

async fn send(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}
