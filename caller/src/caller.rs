//! What all of one agent's lanes share.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::{StatusCode, Url};
use stormbreak_scenario::CallKey;
use stormbreak_service::log::Log;
use stormbreak_service::{ApiError, Lifecycle, Metrics, client, descriptors};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::addresses::Addresses;
use crate::sockets::Sockets;

const WARM_UP_LIMIT: Duration = Duration::from_secs(10);

/// The most calls that one agent runs at once.
pub const MAX_CALLS_IN_FLIGHT: usize = 200_000;

/// More calls were asked for than an agent runs at once.
#[derive(Debug, thiserror::Error)]
#[error("that would put more than {MAX_CALLS_IN_FLIGHT} calls in flight")]
pub struct Overloaded;

impl From<Overloaded> for ApiError {
    fn from(error: Overloaded) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, format!("count: {error}"))
    }
}

/// One service that is called.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) url: Url,
    pub(crate) sockets: Sockets,
}

/// An agent's connections to the services that it calls, with the log and the figures of its calls.
#[derive(Debug)]
pub struct Caller {
    pub(crate) agent: &'static str,
    targets: HashMap<usize, Target>,
    pub(crate) http: reqwest::Client,
    pub(crate) log: Log,
    pub(crate) metrics: Metrics,
    pub(crate) lifecycle: Lifecycle,
    room: Arc<Semaphore>,
    id_prefix: u64,
    next_id: AtomicU64,
    keys_drawn: AtomicU64,
    told_of_shortage: AtomicBool,
}

impl Caller {
    /// The caller of `agent`, with at most `sockets` attempts in flight. It makes no call to a
    /// service that is not among `addresses`.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build a client.
    pub fn new(
        agent: &'static str,
        addresses: &Addresses,
        sockets: usize,
        log: &Log,
    ) -> reqwest::Result<Arc<Self>> {
        let services = addresses.iter().len();
        let spare = sockets.div_ceil(services.max(1));
        let http = client::builder().pool_max_idle_per_host(spare).build()?;
        let target = |((service, url), sockets): ((usize, &Url), _)| {
            let url = url.clone();
            (service, Target { url, sockets })
        };
        let targets = addresses.iter().zip(Sockets::divide(sockets, services));
        Ok(Arc::new(Self {
            agent,
            targets: targets.map(target).collect(),
            http,
            log: log.clone(),
            metrics: Metrics::default(),
            lifecycle: Lifecycle::default(),
            room: Arc::new(Semaphore::new(MAX_CALLS_IN_FLIGHT)),
            id_prefix: RandomState::new().hash_one(()) >> 16,
            next_id: AtomicU64::new(0),
            keys_drawn: AtomicU64::new(0),
            told_of_shortage: AtomicBool::new(false),
        }))
    }

    /// The agent's running work.
    pub fn lifecycle(&self) -> &Lifecycle {
        &self.lifecycle
    }

    /// Where its calls are written down.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The figures of its calls.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub(crate) fn target(&self, service: usize) -> &Target {
        &self.targets[&service]
    }

    /// Opens about `count` connections to a service that has `/healthz`. A burst then arrives as
    /// one, where otherwise it would be smeared out by connecting.
    pub async fn warm_up(&self, service: usize, count: u32) {
        let mut health = self.target(service).url.clone();
        health.set_path("/healthz");
        let ask = async |_| self.http.get(health.clone()).send().await?.bytes().await;
        // What fails here will be met again, and counted, by the calls.
        let _ = timeout(WARM_UP_LIMIT, join_all((0..count).map(ask))).await;
    }

    pub(crate) fn new_call_id(&self) -> String {
        let number = self.next_id.fetch_add(1, Ordering::Relaxed);
        format!("{:012x}-{number}", self.id_prefix)
    }

    /// A key for a client's call that need not be the same in another run.
    pub fn draw_key(&self) -> CallKey {
        CallKey::of(
            self.id_prefix,
            self.keys_drawn.fetch_add(1, Ordering::Relaxed),
        )
    }

    pub(crate) fn reserve(&self, calls: usize) -> Result<OwnedSemaphorePermit, Overloaded> {
        let calls = u32::try_from(calls).map_err(|_| Overloaded)?;
        (self.room.clone().try_acquire_many_owned(calls)).map_err(|_| Overloaded)
    }

    pub(crate) fn note_shortage(&self) {
        if !self.told_of_shortage.swap(true, Ordering::Relaxed) {
            self.log.warn(format!(
                "{} was short of file descriptors (the limit is {}), so some calls had to \
                 wait for a socket; raise `ulimit -n`",
                self.agent,
                descriptors::raise_limit()
            ));
        }
    }
}
