use std::io;
use std::sync::{Arc, Mutex};

use http::Method;
use metrics_exporter_prometheus::PrometheusBuilder;
use stormbreak::{Budget, EventKind, Gate, Hedge, Policy};

use crate::http::client::Via;
use crate::http::server::{ClosedPort, Server, status};
use crate::{grpc, ms, quick};

#[tokio::test]
async fn every_observer_hears_every_step_in_order() {
    let server = Server::start([status(503), status(200)]);
    let policy = quick(3).build().unwrap();
    let heard = [(); 3].map(|()| Arc::new(Mutex::new(Vec::new())));
    for heard in heard.clone() {
        let url = server.url();
        policy.observe(move |event| {
            assert!(url.contains(event.destination().unwrap()));
            let step = match event.kind() {
                EventKind::AttemptEnded { status, .. } => format!("got {}", status.unwrap()),
                EventKind::Waiting { wait, .. } => format!("waits {wait:?}"),
                EventKind::Finished { stop, .. } => format!("ends {stop:?}"),
                other => format!("{other:?}"),
            };
            heard
                .lock()
                .unwrap()
                .push(format!("{} {step}", event.attempt()));
        });
    }
    Via::Reqwest.with(policy).get(&server.url()).await;
    for heard in heard {
        assert_eq!(
            heard.lock().unwrap().join(", "),
            "0 Started, 1 AttemptStarted, 1 got 503, 1 waits 1ms, 2 AttemptStarted, 2 got 200, 2 ends None"
        );
    }
}

#[test]
fn counters_add_up() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let policy = quick(4).budget(Budget::grpc_throttle()).build().unwrap();
    metrics::with_local_recorder(&recorder, || policy.record_metrics("orders"));
    for result in [Ok(()), Err(()), Err(())] {
        assert_eq!(
            policy.retry_blocking(|| result).call().is_ok(),
            result.is_ok()
        );
    }
    let text = recorder.handle().render();
    for line in [
        r#"stormbreak_calls_total{policy="orders"} 3"#,
        r#"stormbreak_attempts_total{policy="orders"} 6"#,
        r#"stormbreak_retries_total{policy="orders"} 3"#,
        r#"stormbreak_successes_total{policy="orders"} 1"#,
        r#"stormbreak_budget_tokens{policy="orders"} 5"#,
        r#"stormbreak_gate_waiting{policy="orders"} 0"#,
        r#"stormbreak_call_duration_seconds_count{policy="orders"} 3"#,
        r#"stormbreak_attempt_duration_seconds_count{policy="orders"} 6"#,
        r#"stormbreak_wait_duration_seconds_count{policy="orders"} 3"#,
        r#"stormbreak_holds_total{policy="orders"} 0"#,
        r#"stormbreak_refusals_total{policy="orders",by="budget"} 1"#,
        r#"stormbreak_stops_total{policy="orders",reason="attempts_exhausted"} 1"#,
        r#"stormbreak_stops_total{policy="orders",reason="budget_exhausted"} 1"#,
        r#"stormbreak_stops_total{policy="orders",reason="deadline"} 0"#,
    ] {
        assert!(
            text.lines().any(|rendered| rendered == line),
            "{line} is not in\n{text}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn hedges_drops_and_the_gates_line_show_in_the_metrics() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let settings = quick(2).gate(Gate::limit(2)).hedge(Hedge::after(ms(250)));
    let policy = settings.build().unwrap();
    metrics::with_local_recorder(&recorder, || policy.record_metrics("orders"));
    let value = |series: &str| {
        let start = format!(r#"stormbreak_{series}{{policy="orders"}} "#);
        let text = recorder.handle().render();
        let line = text.lines().find_map(|line| line.strip_prefix(&start));
        line.unwrap().parse::<f64>().unwrap()
    };
    let slow = || async {
        tokio::time::sleep(ms(1000)).await;
        Ok::<_, ()>(())
    };
    let impatient = async {
        tokio::time::sleep(ms(500)).await;
        let watch = async {
            tokio::time::sleep(ms(10)).await;
            assert_eq!((value("gate_waiting"), value("gate_limit")), (1.0, 2.0));
        };
        tokio::select! {
            _ = policy.retry(slow) => panic!("it passed a full gate"),
            () = watch => {}
        }
        assert_eq!((value("gate_waiting"), value("drops_total")), (0.0, 1.0));
    };
    tokio::join!(policy.retry(slow), impatient).0.unwrap();
    assert_eq!(
        (value("hedges_total"), value("successes_total")),
        (1.0, 1.0)
    );
    assert_eq!(value("call_duration_seconds_sum"), 1.0);
    assert_eq!(value("attempt_duration_seconds_count"), 1.0);
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The only test to install a subscriber. A scoped one can miss events that other threads hit first.
#[tokio::test]
async fn logs_errors_and_snapshots_tell_the_story_and_keep_no_secret() {
    use tracing_subscriber::prelude::*;

    let (log, this_test) = (Log::default(), std::thread::current().id());
    let writer = log.clone();
    let ours = tracing_subscriber::filter::dynamic_filter_fn(move |metadata, _| {
        metadata.target() == "stormbreak" && std::thread::current().id() == this_test
    });
    let lines = tracing_subscriber::fmt::layer().with_writer(move || writer.clone());
    tracing_subscriber::registry()
        .with(lines.with_filter(ours))
        .init();

    let (closed, server) = (
        ClosedPort::new(),
        Server::start([status(503).header("set-cookie", "hunter2")]),
    );
    let policy: Policy = quick(2).build().unwrap().named("orders");
    let mut shown = String::new();
    for via in [Via::Reqwest, Via::Tower] {
        for url in [closed.url(), server.url()] {
            let url = format!("{}?token=hunter2", url.replace("//", "//user:hunter2@"));
            let request = via.with(policy.clone()).request(Method::GET, &url);
            if let Err(error) = request.header("x-api-key", "hunter2").send().await.result {
                shown += &format!("{error} {error:?}");
            }
        }
    }
    let backend = grpc::Backend::start([grpc::unavailable()]);
    let hello = grpc::hello(stormbreak::Overrides::new().max_attempts(1));
    grpc::say(backend.client(policy.clone()), hello)
        .await
        .unwrap_err();
    let traced = policy.retry(|| async {
        tracing::info!(target: "stormbreak", "working");
        std::future::pending::<Result<(), ()>>().await
    });
    tokio::time::timeout(ms(1), traced).await.unwrap_err();

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    for (phrase, times) in [
        ("attempt failed", 9),
        ("grpc_status=14", 1),
        ("status=200", 0),
        (
            r#"attempt{policy="orders" attempt=1}: stormbreak: working"#,
            1,
        ),
        (r#"call dropped policy="orders""#, 1),
        (r#"retrying policy="orders""#, 4),
        ("status=503", 4),
        ("retrying", 4),
        ("attempts_exhausted", 5),
    ] {
        assert_eq!(log.matches(phrase).count(), times, "{phrase} in\n{log}");
    }
    shown += &format!("{log} {:?}", policy.snapshot());
    assert!(
        shown.contains("127.0.0.1") && !shown.contains("hunter2"),
        "{shown}"
    );
}
