//! Starts an agent's binary on a free port, and kills it when dropped.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::NamedTempFile;

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) const AGENT_A: &str = env!("CARGO_BIN_EXE_agent_a");

/// Cargo names only this package's binaries. Testing the workspace builds agent_b beside ours.
pub(crate) static AGENT_B: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = format!("agent_b{}", std::env::consts::EXE_SUFFIX);
    let path = Path::new(AGENT_A).with_file_name(name);
    if !path.exists() {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "-p", "agent_b"]);
        build.args((!cfg!(debug_assertions)).then_some("--release"));
        assert!(build.status().unwrap().success());
    }
    path
});

pub(crate) struct Agent {
    pub(crate) child: Child,
    pub(crate) addr: String,
    log: NamedTempFile,
    client: reqwest::Client,
}

/// A backend, and a caller of it that waits only briefly and has no timeouts to trip by accident.
pub(crate) fn pair(caller_flags: &str, backend_flags: &str) -> (Agent, Agent) {
    let backend = Agent::start(Command::new(&*AGENT_B), backend_flags);
    (
        Agent::start(caller_of(&backend, Command::new(AGENT_A)), caller_flags),
        backend,
    )
}

pub(crate) fn caller_of(backend: &Agent, mut command: Command) -> Command {
    command
        .env("AGENT_A_TARGET", format!("http://{}/call", backend.addr))
        .envs([("AGENT_A_BASE", "1ms"), ("AGENT_A_ATTEMPT_TIMEOUT", "5m")])
        .env("AGENT_A_DEADLINE", "5m");
    command
}

impl Agent {
    pub(crate) fn start(mut command: Command, flags: &str) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut child = command
            .envs([
                ("AGENT_A_ADDR", "127.0.0.1:0"),
                ("AGENT_B_ADDR", "127.0.0.1:0"),
            ])
            .env_remove("ADMIN_TOKEN")
            .args(flags.split_whitespace())
            .stdout(log.reopen().unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut greeting = String::new();
        BufReader::new(child.stderr.take().unwrap())
            .read_line(&mut greeting)
            .unwrap();
        let addr = greeting
            .split_once("listening on http://")
            .expect(&greeting)
            .1;
        Self {
            addr: addr.trim().to_owned(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            child,
            log,
        }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        (self.client).request(method, format!("http://{}{path}", self.addr))
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        let (status, body) = send(self.request(Method::GET, path)).await;
        assert_eq!(status, 200, "{body}");
        body
    }

    pub(crate) fn lines(&self, event: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.log.path()).unwrap();
        let whole = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        let lines = whole.map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line["event"] == event).collect()
    }

    /// The log's lines of one event, once there are at least `count`.
    pub(crate) async fn wait_for(&self, count: usize, event: &str) -> Vec<Value> {
        let start = Instant::now();
        loop {
            let lines = self.lines(event);
            if lines.len() >= count {
                return lines;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "{} of {count} {event} lines",
                lines.len()
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The status, and the body as JSON, or else as a string.
pub(crate) async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let text = response.text().await.unwrap();
    (
        status,
        serde_json::from_str(&text).unwrap_or(Value::String(text)),
    )
}
