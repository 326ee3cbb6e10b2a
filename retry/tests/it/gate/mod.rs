//! The adaptive gate, on a paused clock.

mod breaker;
mod bulkhead;
mod chance;
mod changes;
mod congestion;
pub(crate) mod guarantees;
mod isolation;
mod kinds;
mod line;
mod nested;
mod outage;
mod races;
mod recovery;
mod reserve;
mod shifts;
mod slow_answers;
pub(crate) mod traffic;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use stormbreak::{Error, Mode, Overrides, Policy, Settings, Verdict};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::{ms, secs};

type Ended = Result<(), Error<Verdict>>;

fn adaptive() -> Settings {
    let settings = Settings::new().mode(Mode::Adaptive);
    settings.attempt_timeout(secs(1)).deadline(secs(20))
}

/// Starts a call whose attempts end with the verdict that `attempt` gives.
fn start<F>(
    policy: &Policy,
    overrides: Overrides,
    attempt: impl Fn() -> F + Send + 'static,
) -> JoinHandle<Ended>
where
    F: Future<Output = Verdict> + Send,
{
    let policy = policy.clone();
    tokio::spawn(async move {
        let operation = move || {
            let verdict = attempt();
            async {
                Some(verdict.await)
                    .filter(|verdict| *verdict != Verdict::success())
                    .map_or(Ok(()), Err)
            }
        };
        let classify = |result: &Result<(), Verdict>| result.err().unwrap_or(Verdict::success());
        policy
            .retry(operation)
            .classify(classify)
            .with(overrides)
            .await
    })
}

/// Starts `count` calls, `gap` apart, and returns how they ended.
async fn load(
    count: u64,
    gap: Duration,
    start: impl Fn(Overrides) -> JoinHandle<Ended>,
) -> Vec<Ended> {
    let mut calls = Vec::new();
    for seed in 0..count {
        calls.push(start(Overrides::new().seed(seed)));
        sleep(gap).await;
    }
    finish(calls).await
}

async fn finish(calls: Vec<JoinHandle<Ended>>) -> Vec<Ended> {
    let mut ended = Vec::new();
    for call in calls {
        ended.push(call.await.unwrap());
    }
    ended
}

fn successes(ended: &[Ended]) -> usize {
    ended.iter().filter(|ended| ended.is_ok()).count()
}

/// A host that answers in 5 ms, and is down until it is switched on.
#[derive(Default)]
struct Host {
    up: AtomicBool,
    requests: AtomicU32,
}

impl Host {
    fn call(self: &Arc<Self>, policy: &Policy, overrides: Overrides) -> JoinHandle<Ended> {
        let host = Arc::clone(self);
        start(policy, overrides, move || {
            host.requests.fetch_add(1, Relaxed);
            let up = host.up.load(Relaxed);
            after(
                ms(5),
                if up {
                    Verdict::success()
                } else {
                    Verdict::transient()
                },
            )
        })
    }

    fn calls(self: &Arc<Self>, policy: &Policy, count: u64) -> Vec<JoinHandle<Ended>> {
        (0..count)
            .map(|seed| self.call(policy, Overrides::new().seed(seed)))
            .collect()
    }

    /// A host whose failures have closed `policy`'s gate beyond doubt, with no call left running
    /// and a probe just spent.
    async fn closing(policy: &Policy) -> Arc<Self> {
        let host = Arc::<Self>::default();
        let once = || host.call(policy, Overrides::new().max_attempts(1));
        let began = Instant::now();
        finish((0..60).map(|_| once()).collect()).await;
        while began.elapsed() < secs(10) {
            once().await.unwrap().unwrap_err();
        }
        assert!(policy.snapshot().gate.closed);
        host.requests.store(0, Relaxed);
        host
    }
}

async fn after(latency: Duration, verdict: Verdict) -> Verdict {
    sleep(latency).await;
    verdict
}

async fn timed<T>(future: impl Future<Output = T>) -> (T, Duration) {
    let began = Instant::now();
    (future.await, began.elapsed())
}
