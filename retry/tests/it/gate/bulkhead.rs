//! A fixed limit on attempts in flight.

use std::future::pending;
use std::time::Duration;

use stormbreak::{Gate, GateState, Mode, Overrides, Policy, Settings, StopReason, Verdict};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::{Ended, after, finish, start, successes, timed};
use crate::{ms, secs};

fn settings(gate: Gate) -> Settings {
    Settings::new().mode(Mode::Bulkhead).gate(gate)
}

/// Starts calls that succeed in `latency`, and lets them reach the gate.
async fn calls(policy: &Policy, count: usize, latency: Duration) -> Vec<JoinHandle<Ended>> {
    let call = |_| {
        start(policy, Overrides::new(), move || {
            after(latency, Verdict::success())
        })
    };
    let calls = (0..count).map(call).collect();
    sleep(ms(1)).await;
    calls
}

fn flying_and_waiting(policy: &Policy) -> (u32, u32) {
    let gate = policy.snapshot().gate;
    (gate.in_flight, gate.waiting)
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_limit_wait_their_turn() {
    let usual = Settings::new().mode(Mode::Bulkhead);
    for (settings, limit) in [
        (usual, 20),
        (settings(Gate::limit(1)), 1),
        (settings(Gate::limit(50)), 50),
    ] {
        let policy = settings.build().unwrap();
        let calls = calls(&policy, 100, ms(50)).await;
        let gate = policy.snapshot().gate;
        assert_eq!(
            (gate.state, gate.closed, gate.limit),
            (GateState::Limiting, false, Some(limit))
        );
        assert_eq!(flying_and_waiting(&policy), (limit, 100 - limit));
        let (ended, took) = timed(finish(calls)).await;
        assert_eq!(
            (successes(&ended), took + ms(1)),
            (100, ms(50) * (100 / limit))
        );
        assert_eq!(flying_and_waiting(&policy), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn calls_with_no_deadline_are_served_in_the_order_they_came() {
    let policy = settings(Gate::limit(1)).build().unwrap();
    let mut started = calls(&policy, 3, secs(2)).await;
    for _ in 0..20 {
        sleep(secs(2)).await;
        started.extend(calls(&policy, 1, secs(2)).await);
    }
    assert_eq!(successes(&finish(started).await), 23);
}

#[tokio::test(start_paused = true)]
async fn the_limit_holds_after_a_long_run_of_instant_successes() {
    let policy = settings(Gate::limit(3)).build().unwrap();
    for _ in 0..2000 {
        policy.retry(|| async { Ok::<_, ()>(()) }).await.unwrap();
    }
    calls(&policy, 10, secs(1)).await;
    assert_eq!(flying_and_waiting(&policy), (3, 7));
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_no_longer_than_its_deadline_or_else_max_wait() {
    for (deadline, longest) in [(Some(secs(2)), secs(2)), (None, secs(7))] {
        let settings = settings(Gate::limit(1).max_wait(secs(7))).deadline(deadline);
        let policy = settings.build().unwrap();
        start(&policy, Overrides::new().deadline(Duration::MAX), pending);
        let (ended, took) = timed(finish(calls(&policy, 1, ms(5)).await)).await;
        let error = ended[0].as_ref().unwrap_err();
        assert_eq!((error.reason(), error.attempts()), (StopReason::Shed, 0));
        assert!((longest / 2..=longest).contains(&took), "{took:?}");
        assert_eq!(flying_and_waiting(&policy), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_line_refuses_calls() {
    for room in [0, 5] {
        let policy = settings(Gate::limit(2).max_waiting(room)).build().unwrap();
        let ended = finish(calls(&policy, 10, ms(50)).await).await;
        let errors = ended.iter().filter_map(|ended| ended.as_ref().err());
        let reasons: Vec<_> = errors.map(|error| error.reason()).collect();
        assert_eq!(reasons, vec![StopReason::GateFull; 8 - room as usize]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slot_is_freed_by_a_timeout_by_cancellation_and_for_the_wait_before_a_retry() {
    let policy = settings(Gate::limit(1)).build().unwrap();
    let next_takes = async || timed(finish(calls(&policy, 1, ms(5)).await)).await.1 + ms(1);

    let once = Overrides::new().max_attempts(1);
    start(&policy, once.attempt_timeout(secs(1)), pending);
    assert_eq!(next_takes().await, ms(1005));

    let hung = start(&policy, Overrides::new(), pending);
    sleep(ms(1)).await;
    hung.abort();
    assert_eq!(next_takes().await, ms(5));

    let come_back = Verdict::throttled().retry_after(secs(5));
    start(&policy, Overrides::new(), move || after(ms(10), come_back));
    assert_eq!(next_takes().await, ms(15));
}

#[tokio::test(start_paused = true)]
async fn an_update_applies_to_the_calls_that_wait() {
    let policy = settings(Gate::limit(2)).build().unwrap();
    let calls = calls(&policy, 10, secs(1)).await;
    for (limit, wait, then) in [(5, ms(1), (5, 5)), (1, ms(1), (5, 5)), (1, secs(1), (1, 4))] {
        policy.update(&settings(Gate::limit(limit))).unwrap();
        sleep(wait).await;
        assert_eq!(flying_and_waiting(&policy), then, "limit {limit}");
    }
    policy.update(&settings(Gate::none())).unwrap();
    let (ended, took) = timed(finish(calls)).await;
    assert_eq!((successes(&ended), took), (10, secs(1)));
}

#[tokio::test(start_paused = true)]
async fn unenforced_it_counts_what_it_would_hold() {
    let policy = settings(Gate::limit(4).enforce(false)).build().unwrap();
    let (ended, took) = timed(finish(calls(&policy, 10, ms(50)).await)).await;
    assert_eq!((successes(&ended), took), (10, ms(49)));
    assert_eq!(policy.snapshot().gate.held, 6);
}
