//! Every adapter waits at a closed gate, and reports what the gate decides.

use http::Method;
use stormbreak::{
    EventKind, Gate, GateSnapshot, Mode, Overrides, Policy, Settings, StopReason, Verdict,
};

use crate::http::client::Via;
use crate::http::server::{Server, status};
use crate::{Journal, closures, grpc, ms, secs, until};

/// Probes are spaced by a share of the deadline, so with this one a closed gate stays shut.
fn settings(gate: Gate) -> Settings {
    let settings = Settings::new().mode(Mode::Adaptive).max_attempts(1);
    settings.deadline(secs(10_000_000)).gate(gate)
}

fn policy() -> Policy {
    settings(Gate::adaptive().max_waiting(0)).build().unwrap()
}

fn gate(policy: &Policy) -> GateSnapshot {
    let mut snapshot = policy.snapshot();
    snapshot
        .destinations
        .pop_first()
        .map_or(snapshot.gate, |(_, host)| host.gate)
}

/// `call` goes to a destination that is down, and gives its attempts and stop reason.
async fn meets_a_closed_gate(policy: &Policy, call: impl AsyncFn(Overrides) -> (u32, StopReason)) {
    let eventually = async |overrides: Overrides, reason| {
        for _ in 0..300 {
            if call(overrides.clone()).await == (0, reason) {
                return;
            }
        }
        panic!("no call ended as {reason:?}: {:?}", gate(policy));
    };
    eventually(Overrides::new(), StopReason::GateFull).await;

    policy.update(&settings(Gate::adaptive())).unwrap();
    eventually(Overrides::new().deadline(ms(20)), StopReason::Shed).await;

    let journal = Journal::of(policy);
    let switch_off = async {
        until(|| gate(policy).waiting == 1).await;
        policy.update(&settings(Gate::none())).unwrap();
    };
    let (released, ()) = tokio::join!(call(Overrides::new()), switch_off);
    assert_eq!(released, (1, StopReason::AttemptsExhausted));
    assert_eq!(
        journal.events()[..3],
        [
            EventKind::Started,
            EventKind::Held,
            EventKind::AttemptStarted
        ]
    );
    assert_eq!((gate(policy).waiting, gate(policy).in_flight), (0, 0));
}

async fn over_http(via: Via) {
    let (policy, server) = (policy(), Server::start([status(503)]));
    let client = via.with(policy.clone());
    meets_a_closed_gate(&policy, async |overrides| {
        let request = client.request(Method::GET, &server.url()).with(overrides);
        let (_, attempts, reason) = request.send().await.summary();
        (attempts, reason.unwrap())
    })
    .await;
}

#[tokio::test]
async fn through_reqwest() {
    over_http(Via::Reqwest).await;
}

#[tokio::test]
async fn through_the_http_layer() {
    over_http(Via::Tower).await;
}

#[tokio::test]
async fn through_tonic() {
    let (policy, backend) = (policy(), grpc::Backend::start([grpc::unavailable()]));
    let client = backend.client(policy.clone());
    meets_a_closed_gate(&policy, async |overrides| {
        let status = grpc::say(client.clone(), grpc::hello(overrides))
            .await
            .unwrap_err();
        let (_, attempts, reason) = grpc::summary(&status);
        (attempts, reason)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn through_a_closure_and_the_generic_layer() {
    for via in [closures::Via::Closure, closures::Via::Layer] {
        let policy = policy();
        meets_a_closed_gate(&policy, async |overrides| {
            via.failing(&policy, overrides, Verdict::transient()).await
        })
        .await;
    }
}

#[tokio::test]
async fn through_a_blocking_closure() {
    let policy = policy();
    meets_a_closed_gate(&policy, async |overrides| {
        let policy = policy.clone();
        let call = move || {
            policy
                .retry_blocking(|| Err::<(), _>(()))
                .with(overrides)
                .call()
        };
        let error = tokio::task::spawn_blocking(call)
            .await
            .unwrap()
            .unwrap_err();
        (error.attempts(), error.reason())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_held_call_keeps_no_concurrency_permit_and_frees_its_place_when_dropped() {
    use tower::{ServiceBuilder, ServiceExt};

    let policy = settings(Gate::adaptive()).build().unwrap();
    let mut service = ServiceBuilder::new()
        .layer(stormbreak::tower::RetryLayer::new(policy.clone()))
        .concurrency_limit(1)
        .service_fn(|()| std::future::ready(Err::<(), _>("down")));
    let calls: Vec<_> = (0..50)
        .map(|_| tokio::spawn(service.clone().oneshot(())))
        .collect();
    until(|| gate(&policy).waiting > 1).await;
    tokio::time::timeout(secs(1), service.ready())
        .await
        .unwrap()
        .unwrap();

    calls.iter().for_each(|call| call.abort());
    until(|| gate(&policy).waiting == 0).await;
}

#[tokio::test]
async fn neither_404s_nor_one_broken_route_close_a_hosts_gate() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::answering(|_, seen| match &seen.line {
            line if line.contains("/broken/") => status(500),
            line if line.contains("/missing/") => status(404),
            _ => status(200),
        });
        let policy = policy();
        let client = via.with(policy.clone());
        let get = async |route, id| client.get(&format!("{}{route}/{id}", server.url())).await;
        for id in 0..40 {
            get("missing", id).await;
        }
        assert!(!gate(&policy).closed);
        for id in 0..60 {
            get("broken", id).await;
            if id < 20 || id == 59 {
                assert_eq!(get("fine", id).await.summary(), (Some(200), 1, None));
            }
        }
        assert_eq!(gate(&policy).refused, 0);
    }
}
