//! The circuit breaker.

use std::future::pending;

use stormbreak::{Gate, GateState, Mode, Overrides, Policy, Settings, Share, StopReason, Verdict};
use tokio::time::sleep;

use super::{Ended, after, finish, start, successes};
use crate::{ms, secs};

fn settings(gate: Gate) -> Settings {
    let settings = Settings::new().mode(Mode::CircuitBreaker);
    settings.max_attempts(1).gate(gate)
}

fn state(policy: &Policy) -> GateState {
    let gate = policy.snapshot().gate;
    let is_shut = matches!(gate.state, GateState::Probing | GateState::Refusing);
    assert_eq!(gate.closed, is_shut, "{gate:?}");
    gate.state
}

async fn call(policy: &Policy, verdict: Verdict) -> Ended {
    let call = start(policy, Overrides::new(), move || after(ms(5), verdict));
    call.await.unwrap()
}

/// Makes calls one by one, and requires that each is sent.
async fn send(policy: &Policy, calls: u32, verdict: Verdict) {
    for nth in 0..calls {
        let ended = call(policy, verdict).await;
        assert!(!is_refusal(&ended), "call {nth} of {calls} was refused");
    }
}

fn is_refusal(ended: &Ended) -> bool {
    let error = ended.as_ref().err();
    error.is_some_and(|error| (error.reason(), error.attempts()) == (StopReason::CircuitOpen, 0))
}

async fn refuses(policy: &Policy) -> bool {
    is_refusal(&call(policy, Verdict::success()).await)
}

/// A breaker with the usual settings, whose next call is a trial.
async fn due_for_trials() -> Policy {
    let policy = settings(Gate::breaker()).build().unwrap();
    send(&policy, 20, Verdict::transient()).await;
    sleep(ms(5100)).await;
    policy
}

#[tokio::test(start_paused = true)]
async fn it_opens_on_the_least_number_of_calls_and_no_sooner() {
    for (gate, least) in [(Gate::breaker(), 20), (Gate::breaker().min_calls(3), 3)] {
        for failure in [
            Verdict::transient(),
            Verdict::throttled(),
            Verdict::timed_out(),
        ] {
            let policy = settings(gate.clone()).build().unwrap();
            send(&policy, least - 1, failure).await;
            assert_eq!(state(&policy), GateState::Passing, "{failure:?}");
            send(&policy, 1, failure).await;
            assert_eq!(state(&policy), GateState::Refusing, "{failure:?}");
            assert!(refuses(&policy).await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn it_opens_when_failures_reach_their_share_of_the_window() {
    let tuned = Gate::breaker()
        .window(40)
        .failure_rate(Share::percent(25.0));
    for (gate, failures) in [(Gate::breaker(), 50), (tuned, 10)] {
        let policy = settings(gate).build().unwrap();
        send(&policy, 1000, Verdict::success()).await;
        // The window slides, so failures that have left it do not count.
        for _ in 0..2 {
            send(&policy, failures - 1, Verdict::transient()).await;
            send(&policy, 100, Verdict::success()).await;
        }
        send(&policy, failures, Verdict::transient()).await;
        assert!(refuses(&policy).await, "after {failures} failures");
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_that_are_cut_off_count_and_client_errors_do_not() {
    let policy = settings(Gate::breaker()).attempt_timeout(secs(1));
    let policy = policy.build().unwrap();
    send(&policy, 100, Verdict::permanent()).await;
    assert_eq!(state(&policy), GateState::Passing);
    let hung = (0..50).map(|_| start(&policy, Overrides::new(), pending));
    finish(hung.collect()).await;
    assert!(refuses(&policy).await);
}

#[tokio::test(start_paused = true)]
async fn the_mode_stops_a_calls_retries_when_the_circuit_opens() {
    let settings = Settings::new().mode(Mode::CircuitBreaker).cap(ms(100));
    let policy = settings.max_attempts(100).build().unwrap();
    let error = call(&policy, Verdict::transient()).await.unwrap_err();
    assert_eq!(
        (error.reason(), error.attempts()),
        (StopReason::CircuitOpen, 20)
    );
    assert_eq!(error.last_error(), Some(&Verdict::transient()));
    assert_eq!(error.reason().as_str(), "circuit_open");
}

#[tokio::test(start_paused = true)]
async fn after_its_wait_it_lets_only_the_trials_through_and_passes_if_they_do() {
    let tuned = Gate::breaker().open_for(secs(60)).trial_calls(3);
    for (gate, wait, trials) in [(Gate::breaker(), secs(5), 10), (tuned, secs(60), 3)] {
        let policy = settings(gate).build().unwrap();
        send(&policy, 20, Verdict::transient()).await;
        sleep(wait - ms(100)).await;
        assert!(refuses(&policy).await);
        sleep(ms(200)).await;
        let call = |_| {
            start(&policy, Overrides::new(), || {
                after(ms(50), Verdict::success())
            })
        };
        let calls = (0..30).map(call).collect();
        sleep(ms(10)).await;
        assert_eq!(state(&policy), GateState::Probing);
        let ended = finish(calls).await;
        assert_eq!(successes(&ended), trials);
        assert_eq!(
            ended.iter().filter(|it| is_refusal(it)).count(),
            30 - trials
        );

        // It starts afresh, with none of the failures that opened it.
        send(&policy, 19, Verdict::transient()).await;
        assert_eq!(state(&policy), GateState::Passing);
    }
}

#[tokio::test(start_paused = true)]
async fn the_trials_are_judged_by_the_same_share() {
    for (failures, then) in [(4, GateState::Passing), (5, GateState::Refusing)] {
        let policy = due_for_trials().await;
        send(&policy, 10 - failures, Verdict::success()).await;
        send(&policy, failures, Verdict::transient()).await;
        assert_eq!(state(&policy), then, "{failures} failures");
        sleep(secs(4)).await;
        assert_eq!(refuses(&policy).await, then == GateState::Refusing);
    }
}

#[tokio::test(start_paused = true)]
async fn trials_that_hang_or_are_cancelled_do_not_wedge_it() {
    for (lost, cancelled) in [(1, false), (10, false), (1, true), (10, true)] {
        let policy = due_for_trials().await;
        let hung = (0..lost).map(|_| start(&policy, Overrides::new(), pending));
        let hung: Vec<_> = hung.collect();
        sleep(ms(10)).await;
        if cancelled {
            hung.iter().for_each(|trial| trial.abort());
        }
        for _ in 0..150 {
            let _ = call(&policy, Verdict::success()).await;
            sleep(ms(200)).await;
        }
        assert_eq!(state(&policy), GateState::Passing, "{lost}, {cancelled}");
        hung.iter().for_each(|trial| trial.abort());
        sleep(ms(1)).await;
        assert_eq!(policy.snapshot().gate.in_flight, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_from_before_it_opened_are_not_taken_for_trials() {
    let policy = settings(Gate::breaker()).build().unwrap();
    let slow = |_| {
        start(&policy, Overrides::new(), || {
            after(secs(6), Verdict::success())
        })
    };
    let stragglers = (0..10).map(slow).collect();
    send(&policy, 20, Verdict::transient()).await;
    sleep(ms(5100)).await;
    send(&policy, 1, Verdict::success()).await;
    finish(stragglers).await;
    assert_eq!(state(&policy), GateState::Probing);
}

#[tokio::test(start_paused = true)]
async fn it_stays_as_it_is_forced_until_an_update_frees_it() {
    let policy = settings(Gate::breaker().force_open()).build().unwrap();
    for _ in 0..3 {
        assert_eq!(state(&policy), GateState::Refusing);
        assert!(refuses(&policy).await);
        sleep(secs(3600)).await;
    }
    policy
        .update(&settings(Gate::breaker().force_closed()))
        .unwrap();
    send(&policy, 300, Verdict::transient()).await;
    assert_eq!(state(&policy), GateState::Passing);

    policy.update(&settings(Gate::breaker())).unwrap();
    for _ in 0..20 {
        call(&policy, Verdict::transient()).await.unwrap_err();
    }
    assert!(refuses(&policy).await);
    policy
        .update(&settings(Gate::breaker().force_closed()))
        .unwrap();
    assert!(!refuses(&policy).await);
}

#[tokio::test(start_paused = true)]
async fn unenforced_it_counts_what_it_would_refuse() {
    let policy = settings(Gate::breaker().enforce(false)).build().unwrap();
    send(&policy, 50, Verdict::transient()).await;
    let gate = policy.snapshot().gate;
    assert_eq!((gate.refused, gate.in_flight), (30, 0));
}
