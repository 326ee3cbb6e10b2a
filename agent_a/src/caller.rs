//! What all of one agent's lanes share.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::{StatusCode, Url};
use stormbreak_service::log::Log;
use stormbreak_service::{ApiError, Lifecycle, Metrics, client, descriptors};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::sockets::Sockets;

const WARM_UP_LIMIT: Duration = Duration::from_secs(10);

/// The most calls that one request starts in a mode.
pub const MAX_COUNT: usize = 10_000;
/// The most calls that one agent runs at once.
const MAX_CALLS_IN_FLIGHT: usize = 200_000;

/// More calls were asked for than an agent runs at once.
#[derive(Debug, thiserror::Error)]
#[error("that would put more than {MAX_CALLS_IN_FLIGHT} calls in flight")]
pub struct Overloaded;

impl From<Overloaded> for ApiError {
    fn from(error: Overloaded) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, format!("count: {error}"))
    }
}

/// The connections to one target, with the log and the figures of the calls made to it.
#[derive(Debug)]
pub struct Caller {
    pub(crate) target: Url,
    pub(crate) http: reqwest::Client,
    pub(crate) log: Log,
    pub(crate) metrics: Metrics,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) sockets: Sockets,
    room: Arc<Semaphore>,
    id_prefix: u64,
    next_id: AtomicU64,
    told_of_shortage: AtomicBool,
}

impl Caller {
    /// A caller of `target`, with at most `sockets` attempts in flight.
    ///
    /// # Errors
    ///
    /// If reqwest cannot build a client.
    pub fn new(target: Url, sockets: usize, log: &Log) -> reqwest::Result<Arc<Self>> {
        let http = client::builder().pool_max_idle_per_host(sockets).build()?;
        Ok(Arc::new(Self {
            target,
            http,
            log: log.clone(),
            metrics: Metrics::default(),
            lifecycle: Lifecycle::default(),
            sockets: Sockets::new(sockets),
            room: Arc::new(Semaphore::new(MAX_CALLS_IN_FLIGHT)),
            id_prefix: RandomState::new().hash_one(()) >> 16,
            next_id: AtomicU64::new(0),
            told_of_shortage: AtomicBool::new(false),
        }))
    }

    /// The agent's running work.
    pub fn lifecycle(&self) -> &Lifecycle {
        &self.lifecycle
    }

    /// Opens about `count` connections to a target that has `/healthz`. A burst then arrives as
    /// one, where otherwise it would be smeared out by connecting.
    pub async fn warm_up(&self, count: u32) {
        let mut health = self.target.clone();
        health.set_path("/healthz");
        let ask = async |_| self.http.get(health.clone()).send().await?.bytes().await;
        // What fails here will be met again, and counted, by the calls.
        let _ = timeout(WARM_UP_LIMIT, join_all((0..count).map(ask))).await;
    }

    pub(crate) fn new_call_id(&self) -> String {
        let number = self.next_id.fetch_add(1, Ordering::Relaxed);
        format!("{:012x}-{number}", self.id_prefix)
    }

    pub(crate) fn reserve(&self, calls: usize) -> Result<OwnedSemaphorePermit, Overloaded> {
        let calls = u32::try_from(calls).map_err(|_| Overloaded)?;
        (self.room.clone().try_acquire_many_owned(calls)).map_err(|_| Overloaded)
    }

    pub(crate) fn note_shortage(&self) {
        if !self.told_of_shortage.swap(true, Ordering::Relaxed) {
            self.log.warn(format!(
                "agent_a was short of file descriptors (the limit is {}), so some calls had to \
                 wait for a socket; raise `ulimit -n`",
                descriptors::raise_limit()
            ));
        }
    }
}
