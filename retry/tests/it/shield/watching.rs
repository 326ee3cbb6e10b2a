//! A shield that only watches, as under `enforce(false)`, on a paused clock.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use stormbreak::{Gate, Shield};
use tokio::time::sleep;
use tower::{Layer, Service, ServiceExt, service_fn};

use super::line::Server;
use crate::{ms, quick, secs};

#[tokio::test(start_paused = true)]
async fn one_that_only_watches_counts_and_changes_nothing() {
    let shield = Shield::new().enforce(false);
    let ended = Server::new(&shield).overload().await;
    assert!(ended.iter().all(|it| it.0.is_none()));
    let snapshot = shield.snapshot();
    assert!(snapshot.held > 0 && snapshot.in_flight == 0, "{snapshot:?}");
}

#[tokio::test(start_paused = true)]
async fn one_that_only_watches_lets_a_handlers_calls_wait_for_the_reserve() {
    let successes = async |shield: Option<Shield>| {
        let settings = quick(5).base(ms(100)).cap(secs(10)).deadline(secs(60));
        let policy = settings.gate(Gate::adaptive()).build().unwrap().seeded(1);
        let every_third_fails_once = async |number: u32| {
            let mut next = (!number.is_multiple_of(3)).then_some(()).ok_or(());
            let attempt = || {
                let result = std::mem::replace(&mut next, Ok(()));
                sleep(ms(10)).map(move |()| result)
            };
            policy.retry(attempt).await.is_ok()
        };
        let handler = service_fn(async |_| {
            let calls = join_all((1..=900).map(&every_third_fails_once)).await;
            Ok::<_, Infallible>(Response::new(calls.into_iter().filter(|it| *it).count()))
        });
        let service = tower::util::option_layer(shield).layer(handler);
        service.oneshot(Request::new(())).await.unwrap().into_body()
    };
    let alone = successes(None).await;
    assert_eq!(successes(Some(Shield::new().enforce(false))).await, alone);
    assert!(successes(Some(Shield::new())).await < alone);
}

#[tokio::test(start_paused = true)]
async fn one_that_only_watches_leaves_a_handlers_call_its_place_at_a_gate() {
    for shield in [None, Some(Shield::new().enforce(false))] {
        let settings = quick(1).attempt_timeout(None).deadline(secs(10));
        let policy = settings.gate(Gate::limit(1)).build().unwrap();
        let handler = service_fn(move |request: Request<Duration>| {
            let (policy, takes) = (policy.clone(), request.into_body());
            async move {
                let call = policy.retry(|| sleep(takes).map(Ok::<_, ()>)).await;
                Ok::<_, Infallible>(Response::new(call.is_ok()))
            }
        });
        let service = tower::util::option_layer(shield).layer(handler);
        // The last gets its turn with less time left than the first one took.
        let requests = [ms(1000), ms(8700), ms(10)].map(Request::new);
        for answer in requests.map(|it| tokio::spawn(service.clone().oneshot(it))) {
            assert!(answer.await.unwrap().unwrap().into_body());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_shield_that_only_counts_passes_backpressure_on() {
    for enforce in [true, false] {
        let handler = service_fn(async |_| Ok::<_, ()>(Response::new(())));
        let limited = tower::limit::ConcurrencyLimit::new(handler, 1);
        let mut service = Shield::new().enforce(enforce).layer(limited);
        let _in_service = service.ready().await.unwrap().call(Request::new(()));
        assert_eq!(service.ready().now_or_never().is_some(), enforce);
    }
}
