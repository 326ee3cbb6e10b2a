//! Every adapter waits at a full gate, and reports what the gate decides.

use std::future::pending;

use http::Method;
use stormbreak::{
    EventKind, Gate, GateSnapshot, Mode, Overrides, Policy, Settings, StopReason, Verdict,
};

use crate::http::client::Via;
use crate::http::server::{Reply, Server, status};
use crate::{Journal, PATIENCE, closures, grpc, ms, secs, until};

fn settings(gate: Gate) -> Settings {
    let settings = Settings::new().mode(Mode::Adaptive).max_attempts(1);
    settings.deadline(PATIENCE).gate(gate)
}

fn policy() -> Policy {
    settings(Gate::limit(1).max_waiting(0)).build().unwrap()
}

fn gate(policy: &Policy) -> GateSnapshot {
    let mut snapshot = policy.snapshot();
    snapshot
        .destinations
        .pop_first()
        .map_or(snapshot.gate, |(_, host)| host.gate)
}

async fn hang(policy: &Policy) {
    _ = policy.retry(pending::<Result<(), ()>>).await;
}

/// `hung` is a call that takes the only slot, and `has_arrived` says when it is at its destination.
/// `call` goes to the same one, which fails it, and gives its attempts and stop reason.
async fn meets_a_full_gate(
    policy: &Policy,
    hung: impl Future,
    has_arrived: impl Fn() -> bool,
    call: impl AsyncFn(Overrides) -> (u32, StopReason),
) {
    let others = async {
        until(|| gate(policy).in_flight == 1 && has_arrived()).await;
        is_refused_shed_and_released(policy, call).await;
    };
    tokio::select! {
        _ = hung => panic!("the hung call ended"),
        () = others => {}
    }
    assert_eq!((gate(policy).waiting, gate(policy).in_flight), (0, 0));
}

async fn is_refused_shed_and_released(
    policy: &Policy,
    call: impl AsyncFn(Overrides) -> (u32, StopReason),
) {
    assert_eq!(call(Overrides::new()).await, (0, StopReason::GateFull));

    let open = Gate::breaker().force_open();
    policy.update(&settings(open)).unwrap();
    assert_eq!(call(Overrides::new()).await, (0, StopReason::CircuitOpen));

    policy.update(&settings(Gate::limit(1))).unwrap();
    let hurried = Overrides::new().deadline(ms(200));
    assert_eq!(call(hurried).await, (0, StopReason::Shed));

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
}

async fn over_http(via: Via) {
    let (policy, server) = (policy(), Server::start([Reply::Silence, status(503)]));
    let client = via.with(policy.clone());
    let call = async |overrides| {
        let request = client.request(Method::GET, &server.url()).with(overrides);
        let (_, attempts, reason) = request.send().await.summary();
        (attempts, reason.unwrap())
    };
    meets_a_full_gate(
        &policy,
        call(Overrides::new()),
        || server.requests() == 1,
        &call,
    )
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
    let backend = grpc::Backend::start([grpc::Act::Hang, grpc::unavailable()]);
    let policy = policy();
    let client = backend.client(policy.clone());
    let call = async |overrides| {
        let status = grpc::say(client.clone(), grpc::hello(overrides))
            .await
            .unwrap_err();
        let (_, attempts, reason) = grpc::summary(&status);
        (attempts, reason)
    };
    meets_a_full_gate(
        &policy,
        call(Overrides::new()),
        || backend.requests() == 1,
        &call,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn through_a_closure_and_the_generic_layer() {
    for via in [closures::Via::Closure, closures::Via::Layer] {
        let policy = policy();
        let call = async |overrides| via.failing(&policy, overrides, Verdict::transient()).await;
        meets_a_full_gate(&policy, hang(&policy), || true, call).await;
    }
}

#[tokio::test]
async fn through_a_blocking_closure() {
    let policy = policy();
    let call = async |overrides| {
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
    };
    meets_a_full_gate(&policy, hang(&policy), || true, call).await;
}

#[tokio::test(start_paused = true)]
async fn a_held_call_keeps_no_concurrency_permit_and_frees_its_place_when_dropped() {
    use tower::{ServiceBuilder, ServiceExt};

    let policy = settings(Gate::limit(1)).build().unwrap();
    let occupant = policy.clone();
    tokio::spawn(async move { hang(&occupant).await });
    until(|| gate(&policy).in_flight == 1).await;
    let mut service = ServiceBuilder::new()
        .layer(stormbreak::tower::RetryLayer::new(policy.clone()))
        .concurrency_limit(1)
        .service_fn(|()| std::future::ready(Err::<(), _>("down")));
    let calls: Vec<_> = (0..50)
        .map(|_| tokio::spawn(service.clone().oneshot(())))
        .collect();
    until(|| gate(&policy).waiting == 50).await;
    tokio::time::timeout(secs(1), service.ready())
        .await
        .unwrap()
        .unwrap();

    calls.iter().for_each(|call| call.abort());
    until(|| gate(&policy).waiting == 0).await;
}

#[tokio::test]
async fn neither_404s_nor_one_broken_route_hold_up_a_hosts_other_routes() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::answering(|_, seen| match &seen.line {
            line if line.contains("/broken/") => status(500),
            line if line.contains("/missing/") => status(404),
            _ => status(200),
        });
        let policy = settings(Gate::adaptive().max_waiting(0)).build().unwrap();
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
    }
}
