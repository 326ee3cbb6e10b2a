//! What is particular to tower. The generic layer also runs the suite in `closures`.

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Poll};

use axum::error_handling::HandleErrorLayer;
use http::{Request, Response, StatusCode};
use stormbreak::http::Retry;
use stormbreak::tower::RetryLayer;
use stormbreak::{StopReason, Verdict};
use tokio::time::Instant;
use tower::{BoxError, Layer, Service, ServiceBuilder, ServiceExt, service_fn};

use crate::{ms, quick, secs};

/// Answers 503, or fails, and is ready only so many times.
#[derive(Clone)]
struct Wearing {
    readiness_left: Arc<AtomicU32>,
    ready: bool,
    when_worn: Poll<io::ErrorKind>,
}

impl Wearing {
    fn new(times: u32, when_worn: Poll<io::ErrorKind>) -> Self {
        Self {
            readiness_left: Arc::new(times.into()),
            ready: false,
            when_worn,
        }
    }
}

impl<B> Service<Request<B>> for Wearing {
    type Response = Response<String>;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let spend = |left: u32| left.checked_sub(1);
        self.ready = self
            .readiness_left
            .fetch_update(SeqCst, SeqCst, spend)
            .is_ok();
        match self.ready {
            true => Poll::Ready(Ok(())),
            false => self.when_worn.map(|kind| Err(kind.into())),
        }
    }

    fn call(&mut self, _: Request<B>) -> Self::Future {
        assert!(
            std::mem::take(&mut self.ready),
            "called without being ready"
        );
        ready(Err(io::ErrorKind::ConnectionReset.into()))
    }
}

/// The same service's failure through the generic layer and through the HTTP layer.
async fn through_both(
    settings: &stormbreak::Settings,
    inner: impl Fn() -> Wearing,
) -> [stormbreak::Error; 2] {
    let request = || Request::new(String::new());
    let generic = RetryLayer::new(settings.build().unwrap()).layer(inner());
    let http = Retry::new(settings.build().unwrap()).layer(inner());
    [
        generic.oneshot(request()).await.unwrap_err(),
        http.oneshot(request()).await.unwrap_err(),
    ]
}

#[tokio::test(start_paused = true)]
async fn each_attempt_waits_for_readiness_exactly_once() {
    for error in through_both(&quick(3), || Wearing::new(3, Poll::Pending)).await {
        assert_eq!(
            (error.attempts(), error.reason()),
            (3, StopReason::AttemptsExhausted)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_bounds_a_wait_for_readiness() {
    for error in through_both(&quick(3).deadline(secs(5)), || {
        Wearing::new(1, Poll::Pending)
    })
    .await
    {
        assert_eq!(error.reason(), StopReason::Deadline);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_fails_to_get_ready_is_not_asked_again() {
    let worn = Poll::Ready(io::ErrorKind::BrokenPipe);
    for (times, attempts) in [(0, 0), (1, 2)] {
        for error in through_both(&quick(9), || Wearing::new(times, worn)).await {
            assert_eq!(error.attempts(), attempts);
            let cause = error.last_error().unwrap().downcast_ref::<io::Error>();
            assert_eq!(cause.unwrap().kind(), io::ErrorKind::BrokenPipe);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_in_backoff_leaves_the_concurrency_limit_to_others() {
    let service = ServiceBuilder::new()
        .layer(RetryLayer::new(quick(2).base(secs(9)).build().unwrap()))
        .concurrency_limit(1)
        .service_fn(|works: bool| ready(works.then_some(()).ok_or("failed")));
    tokio::spawn(service.clone().oneshot(false));
    tokio::time::sleep(ms(1)).await;
    let began = Instant::now();
    service.oneshot(true).await.unwrap();
    assert_eq!(began.elapsed(), ms(0));
}

#[tokio::test(start_paused = true)]
async fn stacked_generic_layers_do_not_multiply() {
    let policy = || quick(4).build().unwrap();
    let sent = Arc::new(AtomicU32::new(0));
    let backend = |result: Result<u16, &'static str>| {
        let sent = Arc::clone(&sent);
        service_fn(move |()| {
            sent.fetch_add(1, SeqCst);
            ready(result.map_err(BoxError::from))
        })
    };
    for result in [Ok(503), Err("down")] {
        let inner = RetryLayer::new(policy()).classify(|_| Verdict::transient());
        let outer = RetryLayer::new(policy()).classify(|_| Verdict::transient());
        let _ = outer.layer(inner.layer(backend(result))).oneshot(()).await;
        assert_eq!(sent.swap(0, SeqCst), 4, "{result:?}");
    }

    // Here the inner layer is reached only later, as it is behind a buffer.
    let inner = RetryLayer::new(policy()).layer(backend(Err("down")));
    let deferred = service_fn(move |()| inner.clone().oneshot(()));
    RetryLayer::new(policy())
        .layer(deferred)
        .oneshot(())
        .await
        .unwrap_err();
    assert_eq!(sent.load(SeqCst), 4);
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_is_called_on_the_side_keeps_its_retries_and_its_timeout() {
    let sent = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&sent);
    let silent = service_fn(move |()| {
        counter.fetch_add(1, SeqCst);
        std::future::pending::<io::Result<()>>()
    });
    let side = RetryLayer::new(quick(4).attempt_timeout(ms(10)).build().unwrap()).layer(silent);
    let handler = service_fn(move |()| {
        let mut side = side.clone();
        let ready = side.poll_ready(&mut Context::from_waker(std::task::Waker::noop()));
        assert!(ready.is_ready());
        let lookup = side.call(());
        async move { io::Result::Ok(lookup.await.unwrap_err().is_timeout()) }
    });
    let outer = RetryLayer::new(quick(2).deadline(ms(1000)).build().unwrap());
    assert!(outer.layer(handler).oneshot(()).await.unwrap());
    assert_eq!(sent.load(SeqCst), 4);
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_was_made_ready_from_above_stands_aside_unless_it_is_independent() {
    for (is_independent, expected) in [(false, 2), (true, 4)] {
        let sent = Arc::new(AtomicU32::new(0));
        let backend = service_fn(|_: String| {
            sent.fetch_add(1, SeqCst);
            ready(Err::<(), _>(BoxError::from("down")))
        });
        let lower = RetryLayer::new(quick(4).build().unwrap());
        let lower = if is_independent {
            lower.independent()
        } else {
            lower
        };
        let between = lower.layer(backend).map_request(|id: u32| id.to_string());
        let upper = RetryLayer::new(quick(2).build().unwrap());
        upper.layer(between).oneshot(7).await.unwrap_err();
        assert_eq!(sent.load(SeqCst), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_has_no_room_is_not_hedged_and_keeps_no_reservation() {
    let policy = quick(3)
        .hedge(stormbreak::Hedge::after(ms(10)))
        .build()
        .unwrap();
    for (limit, attempts) in [(1, 1), (2, 2), (9, 3)] {
        let sent = Arc::new(AtomicU32::new(0));
        let counter = Arc::clone(&sent);
        let slow = service_fn(move |()| {
            counter.fetch_add(1, SeqCst);
            async {
                tokio::time::sleep(ms(100)).await;
                io::Result::Ok(())
            }
        });
        let limited = tower::limit::ConcurrencyLimit::new(slow, limit);
        let service = RetryLayer::new(policy.clone()).layer(limited);
        for _ in 0..2 {
            service.clone().oneshot(()).await.unwrap();
            assert_eq!(sent.swap(0, SeqCst), attempts);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_http_layer_wraps_an_axum_route() {
    let sent = Arc::new(AtomicU32::new(0));
    let flaky = move |body: String| match sent.fetch_add(1, SeqCst) {
        0 => ready((StatusCode::SERVICE_UNAVAILABLE, body)),
        _ => ready((StatusCode::OK, body)),
    };
    let layers = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(|_: stormbreak::Error| {
            ready(StatusCode::GATEWAY_TIMEOUT)
        }))
        .layer(Retry::new(quick(2).build().unwrap()));
    let app = axum::Router::new()
        .route("/", axum::routing::put(flaky))
        .layer(layers);

    let request = Request::put("/").body(String::from("kept")).unwrap();
    let response = app.oneshot(request).await.unwrap();
    assert_eq!(response.status(), StatusCode::OK);
    assert_eq!(
        axum::body::to_bytes(response.into_body(), 64)
            .await
            .unwrap(),
        "kept"
    );
}
