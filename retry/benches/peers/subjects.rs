//! Stormbreak and its peers, each with 3 attempts, base 100 ms, cap 10 s and jitter.

use std::future::{Ready, poll_fn, ready};
use std::hint::black_box;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Method, Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use stormbreak::Settings;
use stormbreak::tower::RetryLayer;
use tokio::runtime::Runtime;
use tower::retry::budget::{Budget, TpsBudget};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::measure::{Subject, added, awaited, contended};

pub(crate) const BATCH: u32 = 1000;
pub(crate) const RETRIES: u32 = 2;
pub(crate) const BASE: Duration = Duration::from_millis(100);
pub(crate) const CAP: Duration = Duration::from_secs(10);
pub(crate) const DEADLINE: Duration = Duration::from_secs(30);

fn work() -> Ready<io::Result<u64>> {
    ready(black_box(Ok(7)))
}

pub(crate) fn closure(runtime: &Runtime, settings: Settings) -> Subject<'_> {
    let policy = settings.build().unwrap();
    awaited(runtime, BATCH, async move || {
        black_box(&policy).retry(work).await.unwrap()
    })
}

/// Work that has to wait once, as any request over a network does.
async fn waiting_work() -> io::Result<u64> {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    poll_fn(|_| polls.next().unwrap()).await;
    work().await
}

/// Polls again at once, so that the scheduler is not what is measured.
pub(crate) async fn spun<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Pending => future.as_mut().poll(cx),
        ready => ready,
    })
    .await
}

pub(crate) fn waiting_closure(runtime: &Runtime) -> Subject<'_> {
    let policy = Settings::new().deadline(DEADLINE).build().unwrap();
    awaited(runtime, BATCH, async move || {
        spun(black_box(&policy).retry(waiting_work)).await.unwrap()
    })
}

pub(crate) fn waiting_tower(runtime: &Runtime) -> Subject<'_> {
    let mut service = budgeted(service_fn(|_| waiting_work()));
    awaited(runtime, BATCH, async move || {
        let call = service.ready().await.unwrap().call(7);
        spun(tokio::time::timeout(DEADLINE, call))
            .await
            .unwrap()
            .unwrap()
    })
}

pub(crate) fn tokio_retry(runtime: &Runtime) -> Subject<'_> {
    use tokio_retry::strategy::{ExponentialBackoff, jitter};

    let backoff = ExponentialBackoff::from_millis(2).factor(50).max_delay(CAP);
    awaited(runtime, BATCH, async move || {
        let waits = black_box(&backoff)
            .clone()
            .map(jitter)
            .take(RETRIES as usize);
        tokio_retry::Retry::start(waits, work).await.unwrap()
    })
}

pub(crate) fn backon_backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(BASE)
        .with_max_delay(CAP)
        .with_max_times(RETRIES as usize)
        .with_jitter()
}

pub(crate) fn backon(runtime: &Runtime) -> Subject<'_> {
    let backoff = backon_backoff();
    awaited(runtime, BATCH, async move || {
        work.retry(*black_box(&backoff)).await.unwrap()
    })
}

fn called<'a, S>(runtime: &'a Runtime, mut service: S) -> Subject<'a>
where
    S: Service<u64, Error: std::fmt::Debug> + 'a,
{
    awaited(runtime, BATCH, async move || {
        service.ready().await.unwrap().call(7).await.unwrap()
    })
}

pub(crate) fn layer(runtime: &Runtime, settings: Settings) -> Subject<'_> {
    let layer = RetryLayer::new(settings.build().unwrap());
    called(runtime, layer.layer(service_fn(|_| work())))
}

/// The policy that tower's documentation suggests for a budget.
#[derive(Clone)]
struct Budgeted {
    budget: Arc<TpsBudget>,
    retries: u32,
}

impl tower::retry::Policy<u64, u64, io::Error> for Budgeted {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut u64, result: &mut io::Result<u64>) -> Option<Self::Future> {
        if result.is_ok() {
            self.budget.deposit();
            return None;
        }
        self.retries = self.retries.checked_sub(1)?;
        self.budget.withdraw().then(|| tokio::time::sleep(BASE))
    }

    fn clone_request(&mut self, request: &u64) -> Option<u64> {
        Some(*request)
    }
}

fn budgeted<S>(service: S) -> tower::retry::Retry<Budgeted, S> {
    let policy = Budgeted {
        budget: Arc::default(),
        retries: RETRIES,
    };
    tower::retry::Retry::new(policy, service)
}

pub(crate) fn tower_with_budget(runtime: &Runtime) -> Subject<'_> {
    called(runtime, budgeted(service_fn(|_| work())))
}

pub(crate) fn our_budget(settings: Settings) -> Subject<'static> {
    contended(stormbreak::unstable::deposit_and_withdraw(
        settings.build().unwrap(),
    ))
}

pub(crate) fn tps_budget() -> Subject<'static> {
    let budget = TpsBudget::default();
    contended(move || {
        budget.deposit();
        budget.withdraw()
    })
}

/// Answers in the network's place.
struct Canned;

#[async_trait::async_trait]
impl Middleware for Canned {
    async fn handle(
        &self,
        request: Request,
        _: &mut http::Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        black_box(request);
        Ok(http::Response::new("").into())
    }
}

fn middleware(runtime: &Runtime, middleware: impl Middleware) -> Subject<'_> {
    let get = |client: ClientBuilder| {
        let client = client.with(Canned).build();
        let url: reqwest::Url = "http://orders.test:8080/v1/orders/1234".parse().unwrap();
        awaited(runtime, BATCH / 10, async move || {
            client
                .execute(Request::new(Method::GET, url.clone()))
                .await
                .unwrap()
        })
    };
    let bare = || ClientBuilder::new(reqwest::Client::new());
    added(get(bare().with(middleware)), get(bare()))
}

pub(crate) fn our_middleware(runtime: &Runtime, settings: Settings) -> Subject<'_> {
    middleware(
        runtime,
        stormbreak::http::Retry::new(settings.build().unwrap()),
    )
}

pub(crate) fn reqwest_retry(runtime: &Runtime) -> Subject<'_> {
    let backoff = ExponentialBackoff::builder().retry_bounds(BASE, CAP);
    let backoff = backoff.build_with_max_retries(RETRIES);
    middleware(runtime, RetryTransientMiddleware::new_with_policy(backoff))
}
