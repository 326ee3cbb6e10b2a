//! Retries between a deadline and an attempt timeout, as each crate's own docs stack them.

use std::future::poll_fn;
use std::hint::black_box;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io, mem};

use backon::Retryable;
use stormbreak::{Mode, Settings};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tower::{Service, ServiceBuilder, ServiceExt};

use crate::measure::{Subject, awaited, awaited_on_two_threads};
use crate::subjects::{BASE, BATCH, CAP, DEADLINE, RETRIES, backon_backoff, spun};

pub(crate) const FIRST_CALLS: u32 = 100;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);

/// How a stack is called.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    /// Whether the work has to wait once, which makes each timeout set its timer.
    pub(crate) waits: bool,
    pub(crate) two_threads: bool,
}

impl Load {
    fn work(self) -> impl Future<Output = io::Result<u64>> {
        let mut waits = self.waits;
        poll_fn(move |_| match mem::take(&mut waits) {
            true => Poll::Pending,
            false => Poll::Ready(black_box(Ok(7))),
        })
    }

    /// On two threads each has a clone of `call`, so clones must share their state.
    fn of<'a>(
        self,
        runtime: &'a Runtime,
        call: impl AsyncFnMut() -> u64 + Clone + Send + 'a,
    ) -> Subject<'a> {
        if self.two_threads {
            awaited_on_two_threads(call)
        } else {
            awaited(runtime, BATCH, call)
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let work = if self.waits { "waits" } else { "is ready" };
        let threads = if self.two_threads {
            "2 threads"
        } else {
            "1 thread"
        };
        write!(f, "work that {work}, {threads}")
    }
}

fn our_call(load: Load, mode: Mode) -> impl AsyncFnMut() -> u64 + Clone {
    let settings = Settings::new().mode(mode).deadline(DEADLINE);
    let policy = settings.attempt_timeout(ATTEMPT_TIMEOUT).build().unwrap();
    async move || {
        spun(black_box(&policy).retry(|| load.work()))
            .await
            .unwrap()
    }
}

pub(crate) fn ours(runtime: &Runtime, load: Load, mode: Mode) -> Subject<'_> {
    load.of(runtime, our_call(load, mode))
}

/// A busy, healthy caller goes round the adaptive gate's lock, and a quiet one does not. A new
/// policy for each short batch takes the quiet one's path, with no pause between calls.
pub(crate) fn ours_when_new(runtime: &Runtime, load: Load, mode: Mode) -> Subject<'_> {
    Box::new(move || awaited(runtime, FIRST_CALLS, our_call(load, mode))())
}

pub(crate) fn backon(runtime: &Runtime, load: Load) -> Subject<'_> {
    let backoff = backon_backoff();
    load.of(runtime, async move || {
        let attempt = || async { timeout(ATTEMPT_TIMEOUT, load.work()).await? };
        let call = timeout(DEADLINE, attempt.retry(*black_box(&backoff)));
        spun(call).await.unwrap().unwrap()
    })
}

pub(crate) fn tower_resilience(runtime: &Runtime, load: Load) -> Subject<'_> {
    use tower_resilience::circuitbreaker::CircuitBreakerLayer;
    use tower_resilience::retry::{ExponentialRandomBackoff, RetryLayer};
    use tower_resilience::timelimiter::TimeLimiterLayer;

    let limit = |limit| TimeLimiterLayer::builder().timeout_duration(limit).build();
    let backoff = ExponentialRandomBackoff::new(BASE, 0.5).unwrap();
    let retry = RetryLayer::builder()
        .max_attempts(RETRIES as usize + 1)
        .backoff(backoff.max_interval(CAP));
    let mut service = ServiceBuilder::new()
        .layer(limit(DEADLINE))
        .layer(retry.build())
        .layer(CircuitBreakerLayer::builder().build().unwrap())
        .layer(limit(ATTEMPT_TIMEOUT))
        .service_fn(move |()| load.work());
    load.of(runtime, async move || {
        spun(service.ready().await.unwrap().call(())).await.unwrap()
    })
}

pub(crate) fn seatbelt(runtime: &Runtime, load: Load) -> Subject<'_> {
    use layered::{Execute, Service, Stack};
    use seatbelt::breaker::Breaker;
    use seatbelt::retry::Retry;
    use seatbelt::timeout::Timeout;
    use seatbelt::{RecoveryInfo, ResilienceContext};

    let _for_the_clock = runtime.enter();
    let context = ResilienceContext::new(tick::Clock::new_tokio());
    let limit = |name, limit| {
        Timeout::layer(name, &context)
            .timeout(limit)
            .timeout_error(|_| io::ErrorKind::TimedOut.into())
    };
    let recovery = |result: &io::Result<u64>| match result {
        Ok(_) => RecoveryInfo::never(),
        Err(_) => RecoveryInfo::retry(),
    };
    let stack = (
        limit("deadline", DEADLINE),
        Retry::layer("retry", &context)
            .clone_input()
            .recovery_with(move |result, _| recovery(result))
            .max_retry_attempts(RETRIES)
            .base_delay(BASE)
            .max_delay(CAP),
        Breaker::layer("breaker", &context)
            .recovery_with(move |result, _| recovery(result))
            .rejected_input_error(|(), _| io::Error::other("the circuit is open")),
        limit("attempt", ATTEMPT_TIMEOUT),
        Execute::new(move |()| load.work()),
    );
    let service = stack.into_service();
    load.of(runtime, async move || {
        spun(service.execute(())).await.unwrap()
    })
}
