//! A closure that makes calls of its own through the same policy.

use futures_util::future::join_all;
use stormbreak::{Gate, Mode, Overrides, Policy};
use tokio::time::{Instant, sleep};

use super::traffic::{Ended, Figures, Run, each, ensure, limits, seconds, unharmed};

#[derive(Clone, Copy, Debug)]
enum Inner {
    Direct,
    Parallel(u64),
    Spawned,
}

/// Answers take 2 s from 30 s to 50 s, and otherwise 20 ms.
async fn inner(policy: Policy, seed: u64, began: Instant) -> Result<(), ()> {
    let attempt = || async {
        let is_slow = (30..50).contains(&began.elapsed().as_secs());
        sleep(seconds(if is_slow { 2.0 } else { 0.02 })).await;
        Ok::<_, ()>(())
    };
    let call = policy.retry(attempt).with(Overrides::new().seed(seed));
    call.await.map_err(drop)
}

async fn outer(policy: Policy, shape: Inner, seed: u64, began: Instant) -> Ended {
    let inner = |nth| inner(policy.clone(), seed << 8 | nth, began);
    let attempt = || async {
        match shape {
            Inner::Direct => inner(0).await,
            Inner::Parallel(calls) => join_all((0..calls).map(inner)).await.into_iter().collect(),
            Inner::Spawned => tokio::spawn(inner(0)).await.unwrap(),
        }
    };
    let start = began.elapsed().as_secs_f64();
    let call = policy.retry(attempt).with(Overrides::new().seed(!seed));
    let succeeded = call.await.is_ok();
    Ended {
        flow: 0,
        start,
        end: began.elapsed().as_secs_f64(),
        succeeded,
    }
}

/// The figures from 20 s after the slowdown.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn after_a_slowdown(mode: Mode, (shape, rate, timeout): Variant) -> Figures {
    let policy = limits(timeout, 5.0).mode(mode).build().unwrap();
    let (began, mut running) = (Instant::now(), Vec::new());
    for seed in 0..u64::from(90 * rate) {
        running.push(tokio::spawn(outer(policy.clone(), shape, seed, began)));
        sleep(seconds(1.0) / rate).await;
    }
    let calls = join_all(running).await.into_iter().map(Result::unwrap);
    let (calls, snapshot) = (calls.collect(), policy.snapshot());
    let trace = Default::default();
    Run {
        calls,
        snapshot,
        trace,
    }
    .figures(0, 70.0..90.0)
}

/// The inner calls, the outer calls a second, and the timeout.
type Variant = (Inner, u32, f64);

const IN_PLACE: [Variant; 3] = [
    (Inner::Direct, 10, 1.0),
    (Inner::Direct, 40, 0.5),
    (Inner::Parallel(4), 10, 1.0),
];
const SPAWNED: [Variant; 3] = [
    (Inner::Spawned, 2, 1.0),
    (Inner::Spawned, 10, 1.0),
    (Inner::Spawned, 25, 0.5),
];

fn recovers(mode: Mode, variants: [Variant; 3]) {
    each(variants, |variant| {
        let [gated, plain] = [mode, Mode::TokenBucket].map(|mode| after_a_slowdown(mode, variant));
        unharmed(gated, plain)
    });
}

#[test]
fn nested_calls_recover_from_a_slowdown() {
    recovers(Mode::Adaptive, IN_PLACE);
}

#[test]
fn spawned_nested_calls_recover_from_a_slowdown() {
    recovers(Mode::Adaptive, SPAWNED);
}

#[test]
fn nested_calls_recover_from_a_slowdown_behind_a_bulkhead() {
    recovers(Mode::Bulkhead, IN_PLACE);
}

/// With no line, a call that would wait is refused, so no test waits in real time.
fn one_slot() -> Policy {
    let settings = limits(1.0, 5.0).max_attempts(1);
    settings
        .gate(Gate::limit(1).max_waiting(0))
        .build()
        .unwrap()
}

#[test]
fn an_inner_call_does_not_wait_for_the_slot_that_its_outer_call_holds() {
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    async fn check(shape: Inner) -> Result<(), String> {
        let policy = one_slot();
        let ended = outer(policy.clone(), shape, 1, Instant::now()).await;
        let gate = policy.snapshot().gate;
        ensure(ended.succeeded && gate.in_flight == 0, || {
            format!("{ended:?}, {gate:?}")
        })
    }
    each([Inner::Direct, Inner::Parallel(3)], check);
}

#[test]
fn a_blocking_inner_call_does_not_wait_for_the_slot_that_its_outer_call_holds() {
    let policy = one_slot();
    let inner = || policy.retry_blocking(|| Ok::<_, ()>(7)).call();
    assert_eq!(policy.retry_blocking(inner).call().unwrap(), 7);
    assert_eq!(policy.snapshot().gate.in_flight, 0);
}
