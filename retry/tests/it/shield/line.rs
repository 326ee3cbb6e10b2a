//! A shield in an overload, on a paused clock.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use metrics_exporter_prometheus::PrometheusBuilder;
use stormbreak::shield::{Priority, time_left};
use stormbreak::{Gate, Shield, StopReason};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, Service, ServiceExt, service_fn};

use super::{Headers, TIME_LEFT};
use crate::{ms, quick, secs};

/// Two workers, which serve 40 requests a second whether or not their callers have gone.
#[derive(Clone)]
pub(super) struct Server {
    shield: Shield,
    workers: Arc<Semaphore>,
}

/// The answer, unless its caller left first, and how long that took.
type Ended = (Option<Response<()>>, Duration);

impl Server {
    pub(super) fn new(shield: &Shield) -> Self {
        let (shield, workers) = (shield.clone(), Arc::new(Semaphore::new(2)));
        Self { shield, workers }
    }

    async fn get(self, path: &str, headers: Headers<'_>) -> Ended {
        let handler = service_fn(|_| {
            let workers = Arc::clone(&self.workers);
            let work = tokio::spawn(async move {
                let _worker = workers.acquire().await;
                sleep(ms(50)).await;
            });
            work.map(|done| done.map(Response::new))
        });
        let request = (headers.iter()).fold(Request::get(path), |all, it| all.header(it.0, it.1));
        let answer = self
            .shield
            .layer(handler)
            .oneshot(request.body(()).unwrap());
        let began = Instant::now();
        (
            timeout(secs(1), answer).await.ok().map(Result::unwrap),
            began.elapsed(),
        )
    }

    /// Sends for 20 s, and gives what became of the second half.
    async fn load(&self, path: &'static str, headers: Headers<'static>, gap: u64) -> Vec<Ended> {
        let mut requests = Vec::new();
        for _ in 0..20_000 / gap {
            requests.push(tokio::spawn(self.clone().get(path, headers)));
            sleep(ms(gap)).await;
        }
        let ended = join_all(requests).await.into_iter().map(Result::unwrap);
        ended.skip((10_000 / gap) as usize).collect()
    }

    pub(super) async fn overload(&self) -> Vec<Ended> {
        self.load("/work", &[], 12).await
    }
}

fn share(ended: &[Ended], status: u16) -> f64 {
    let answers = ended.iter().filter_map(|it| it.0.as_ref());
    answers.filter(|it| it.status() == status).count() as f64 / ended.len() as f64
}

#[tokio::test(start_paused = true)]
async fn it_keeps_the_workers_useful_and_refuses_the_rest_early() {
    let shield = Shield::new();
    let ended = Server::new(&shield).overload().await;
    // 48% is all that the workers can do.
    assert!(share(&ended, 200) > 0.8 * 0.48, "{}", share(&ended, 200));
    assert!(share(&ended, 503) > 0.4, "{}", share(&ended, 503));
    for (answer, took) in ended {
        if let Some(refusal) = answer.filter(|it| it.status() == 503) {
            assert!(took < ms(500) && refusal.headers().contains_key("retry-after"));
        }
    }
    let snapshot = shield.snapshot();
    assert_eq!((snapshot.in_flight, snapshot.waiting), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn it_lets_go_when_the_overload_is_over() {
    let server = Server::new(&Shield::new());
    server.overload().await;
    assert!(server.shield.snapshot().limit.is_some());
    assert_eq!(share(&server.load("/work", &[], 100).await, 200), 1.0);
    let held = server.shield.snapshot().held;
    let burst = join_all((0..30).map(|_| server.clone().get("/work", &[]))).await;
    assert_eq!(share(&burst, 200), 1.0);
    assert_eq!(server.shield.snapshot().held, held);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_quick_answers_leaks_nothing_and_hides_no_overload() {
    let shield = Shield::new();
    for status in [200, 200, 200, 404].repeat(1000) {
        let handler = service_fn(async |_| Response::builder().status(status).body(()));
        let request = Request::get("/health").body(()).unwrap();
        let answer = shield.layer(handler).oneshot(request).await.unwrap();
        assert_eq!(answer.status(), status);
    }
    assert_eq!(shield.snapshot().in_flight, 0);
    assert!(share(&Server::new(&shield).overload().await, 200) > 0.35);
}

#[tokio::test(start_paused = true)]
async fn the_line_is_bounded() {
    let shield = Shield::new().max_waiting(3);
    let watch = async {
        let mut longest = 0;
        for _ in 0..2000 {
            sleep(ms(10)).await;
            longest = longest.max(shield.snapshot().waiting);
        }
        longest
    };
    let server = Server::new(&shield);
    assert_eq!(tokio::join!(server.overload(), watch).1, 3);
}

#[tokio::test(start_paused = true)]
async fn first_attempts_go_before_retries_unless_headers_are_distrusted() {
    for trusts in [true, false] {
        let server = Server::new(&Shield::new().trust_headers(trusts));
        let retries = server.load("/work", &[("stormbreak-retry", "1")], 23);
        let (first, retries) = tokio::join!(server.load("/work", &[], 29), retries);
        let lead = share(&first, 200) - share(&retries, 200);
        assert_eq!(lead > 0.3, trusts, "{lead}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_higher_priority_goes_first() {
    for (path, priority) in [("/pay", Priority::High), ("/work/", Priority::Low)] {
        let server = Server::new(&Shield::new().priority(path, priority));
        let (higher, lower) = tokio::join!(server.load("/pay/7", &[], 37), server.overload());
        let shares = [share(&higher, 200), share(&lower, 200)];
        assert!(
            shares[0] > 0.8 && shares[1] < 0.3,
            "{priority:?}: {shares:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_exempt_route_is_never_held_and_the_longest_whole_prefix_holds() {
    let shield = Shield::new().priority("/work", Priority::Exempt);
    let server = Server::new(&shield.priority("/work/hard", Priority::Normal));
    for (path, status) in [
        ("/work?a", 200),
        ("/work/7", 200),
        ("/worker", 503),
        ("/work/hard/7", 503),
    ] {
        let (answer, _) = server.clone().get(path, &[(TIME_LEFT, "0")]).await;
        assert_eq!(answer.unwrap().status(), status, "{path}");
    }
    server.overload().await;
    let snapshot = server.shield.snapshot();
    assert_eq!((snapshot.held, snapshot.refused), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_leaves_the_line_gives_its_place_back() {
    let server = Server::new(&Shield::new());
    let leave = async {
        sleep(secs(15)).await;
        let before = server.shield.snapshot();
        let mut requests = Box::pin(join_all((0..20).map(|_| server.clone().get("/work", &[]))));
        assert!((&mut requests).now_or_never().is_none());
        assert!(server.shield.snapshot().waiting > before.waiting);
        drop(requests);
        assert_eq!(server.shield.snapshot().waiting, before.waiting);
    };
    tokio::join!(server.overload(), leave);
    assert_eq!(server.shield.snapshot().in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn panics_leak_nothing_and_are_not_taken_for_an_overload() {
    async fn handler(_: Request<()>) -> Result<Response<()>, Infallible> {
        sleep(secs(1)).await;
        // Unlike `panic!`, this prints nothing.
        std::panic::resume_unwind(Box::new(()))
    }
    let shield = Shield::new();
    let service = shield.layer(service_fn(handler));
    let requests = (0..200).map(async |number| {
        sleep(ms(20 * number)).await;
        let request = Request::get("/").header(TIME_LEFT, 5000).body(()).unwrap();
        let answer = AssertUnwindSafe(service.clone().oneshot(request));
        assert!(answer.catch_unwind().await.is_err());
        assert_eq!(time_left(), None);
    });
    join_all(requests).await;
    assert_eq!(shield.snapshot(), Default::default());
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_at_a_gate_only_while_its_service_has_workers_to_spare() {
    let server = Server::new(&Shield::new());
    let policy = quick(1).gate(Gate::limit(1)).build().unwrap();
    let handler = service_fn(async |_| {
        let work = || sleep(ms(300)).map(Ok::<_, ()>);
        let (_, held) = tokio::join!(biased; policy.retry(work), policy.retry(work));
        Ok::<_, Infallible>(Response::new(held.err().map(|error| error.reason())))
    });
    let stop = async || {
        let answer = server.shield.layer(handler).oneshot(Request::new(()));
        answer.await.unwrap().into_body()
    };
    assert_eq!(stop().await, None);
    let (_, stop) = tokio::join!(server.overload(), sleep(secs(15)).then(|()| stop()));
    assert_eq!(stop, Some(StopReason::Shed));
    assert_eq!(server.shield.snapshot().calls_cut_short, 1);
}

#[tokio::test(start_paused = true)]
async fn the_metrics_follow_the_snapshot() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let shield = Shield::new();
    metrics::with_local_recorder(&recorder, || shield.record_metrics("orders"));
    let value = |series: &str| {
        let start = format!(r#"stormbreak_shield_{series}{{shield="orders"}} "#);
        let text = recorder.handle().render();
        let line = text.lines().find_map(|line| line.strip_prefix(&start));
        line.unwrap().parse::<f64>().unwrap()
    };
    assert!(value("limit").is_nan());
    let server = Server::new(&shield.max_waiting(500));
    let watch = async {
        sleep(secs(15)).await;
        assert!(value("waiting") > 0.0 && value("limit") > 0.0 && value("in_flight") > 0.0);
    };
    tokio::join!(server.overload(), watch);
    server.clone().get("/work", &[(TIME_LEFT, "0")]).await;
    let snapshot = server.shield.snapshot();
    for (series, expected) in [
        ("requests_total", 20_000 / 12 + 1),
        ("held_total", snapshot.held),
        ("refused_total", snapshot.refused),
        ("expired_total", 1),
        ("retries_forbidden_total", 0),
        ("calls_cut_short_total", 0),
        ("in_flight", 0),
        ("waiting", 0),
    ] {
        assert_eq!(value(series), expected as f64, "{series}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_shortage_ends_though_calls_keep_meeting_a_gate() {
    let server = Server::new(&Shield::new());
    let policy = quick(1).gate(Gate::limit(1)).build().unwrap();
    let handler = service_fn(async |_| {
        let work = || sleep(ms(100)).map(Ok::<_, ()>);
        let (_, held) = tokio::join!(biased; policy.retry(work), policy.retry(work));
        Ok::<_, Infallible>(Response::new(held.is_err()))
    });
    let last_cut_short = async {
        let (began, mut last) = (Instant::now(), None);
        while began.elapsed() < secs(60) {
            let answer = server.shield.layer(handler).oneshot(Request::new(()));
            if answer.await.unwrap().into_body() {
                last = Some(began.elapsed());
            }
        }
        last.unwrap()
    };
    let patient = server.load("/work", &[(TIME_LEFT, "120000")], 100);
    let (.., last) = tokio::join!(server.overload(), patient, last_cut_short);
    assert!((secs(20)..secs(31)).contains(&last), "{last:?}");
}

#[tokio::test(start_paused = true)]
async fn no_header_lets_a_stranger_fill_the_line() {
    let shield = Shield::new().max_waiting(40);
    let server = Server::new(&shield);
    let claims = &[(TIME_LEFT, "120000"), ("stormbreak-retry", "1")];
    let watch = async {
        sleep(secs(15)).await;
        shield.snapshot().waiting
    };
    let (_, strangers, waiting) =
        tokio::join!(server.overload(), server.load("/work", claims, 5), watch);
    assert!((1..40).contains(&waiting), "{waiting}");
    assert!(strangers.iter().all(|(answer, _)| answer.is_some()));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_its_handler_gives_up_on_is_not_taken_for_a_queue() {
    let (shield, policy, began) = (Shield::new(), quick(1).build().unwrap(), Instant::now());
    let handler = service_fn(async |_| {
        let takes = ms(if began.elapsed() < secs(5) { 10 } else { 5000 });
        let optional = policy.retry(|| sleep(takes).map(Ok::<_, ()>));
        _ = timeout(ms(400), optional).await;
        sleep(ms(20)).await;
        Ok::<_, Infallible>(Response::new(()))
    });
    let requests = (0..1000).map(async |number| {
        sleep(ms(20 * number)).await;
        let answer = shield.layer(handler).oneshot(Request::new(()));
        _ = timeout(ms(410), answer).await;
    });
    join_all(requests).await;
    assert_eq!(shield.snapshot(), Default::default());
}

#[tokio::test(start_paused = true)]
async fn a_shield_inside_another_keeps_its_deadline_and_one_shield_gives_one_slot() {
    let outer = Shield::new();
    let inner = Shield::new;
    for inner in [
        inner().enforce(false),
        inner().trust_headers(false),
        outer.clone(),
    ] {
        let handler = service_fn(async |_| {
            Ok::<_, Infallible>(Response::new((time_left(), outer.snapshot().in_flight)))
        });
        let request = Request::get("/").header(TIME_LEFT, 5000).body(()).unwrap();
        let answer = outer.layer(inner.layer(handler)).oneshot(request).await;
        assert_eq!(answer.unwrap().into_body(), (Some(ms(4950)), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn requests_wait_for_a_service_that_is_not_ready_and_hear_if_it_is_broken() {
    let slow = service_fn(|_| sleep(ms(100)).map(|()| Ok::<_, Infallible>(Response::new(()))));
    let shield = Shield::new();
    let mut service = shield.layer(tower::limit::ConcurrencyLimit::new(slow, 2));
    let began = Instant::now();
    let answers = join_all((0..6).map(|_| service.call(Request::new(())))).await;
    assert!(answers.iter().all(Result::is_ok) && began.elapsed() == ms(300));

    #[derive(Clone)]
    struct Broken;
    impl Service<Request<()>> for Broken {
        type Response = Response<()>;
        type Error = &'static str;
        type Future = std::future::Pending<Result<Response<()>, Self::Error>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
            Poll::Ready(Err("broken"))
        }

        fn call(&mut self, _: Request<()>) -> Self::Future {
            unreachable!("it was never ready")
        }
    }
    let answer = shield.layer(Broken).oneshot(Request::new(())).await;
    assert_eq!(answer.unwrap_err(), "broken");
    assert_eq!(shield.snapshot().in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_within_the_handler_shows_an_overload_too() {
    for (limit, gap) in [(950, 5), (500, 5), (950, 2)] {
        let (shield, pool) = (Shield::new(), Arc::new(Semaphore::new(5)));
        let handler = service_fn(move |_| {
            let query = Arc::clone(&pool).acquire_owned().then(|connection| async {
                sleep(ms(50)).await;
                drop(connection);
            });
            let status = timeout(ms(limit), query).map(|done| done.map_or(504, |()| 200));
            status.map(|status| Response::builder().status(status).body(()))
        });
        let (service, began) = (shield.layer(handler), Instant::now());
        let mut answers = Vec::new();
        while began.elapsed() < secs(25) {
            let answer = tokio::spawn(service.clone().oneshot(Request::new(())));
            answers.extend((began.elapsed() >= secs(15)).then_some(answer));
            sleep(ms(if began.elapsed() < secs(5) { 40 } else { gap })).await;
        }
        let mut served = 0;
        for answer in answers {
            served += u32::from(answer.await.unwrap().unwrap().status() == 200);
        }
        // The pool can serve 1,000 in that time.
        assert!(served >= 800, "{limit} ms, every {gap} ms: {served}");
    }
}
