//! A destination that is overloaded, or only slow.

use stormbreak::GateState;
use tokio::sync::Semaphore;

use super::*;

/// Offers 200 calls a second for 10 s to five workers that can serve 100, abandoned or not.
/// The client gives an attempt up after `client_timeout`, unless the policy has done so by then.
async fn overload(settings: Settings, client_timeout: Duration) -> usize {
    let policy = settings.build().unwrap();
    let workers = Arc::new(Semaphore::new(5));
    let ended = load(2000, ms(5), |overrides| {
        let workers = Arc::clone(&workers);
        start(&policy, overrides, move || {
            let workers = Arc::clone(&workers);
            let work = tokio::spawn(async move {
                let _worker = workers.acquire().await;
                sleep(ms(50)).await;
            });
            async move {
                let answer = tokio::time::timeout(client_timeout, work).await;
                answer.map_or(Verdict::timed_out(), |_| Verdict::success())
            }
        })
    });
    successes(&ended.await)
}

#[tokio::test(start_paused = true)]
async fn an_overloaded_backend_is_kept_doing_useful_work() {
    assert_eq!(overload(adaptive(), secs(60)).await, 2000);
    assert!(overload(adaptive().mode(Mode::FullJitter), secs(60)).await < 400);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_the_policy_does_not_know_is_learned() {
    let served = overload(Settings::new().mode(Mode::Adaptive), secs(1)).await;
    assert!(served > 1400, "{served} served");
}

#[tokio::test(start_paused = true)]
async fn a_lasting_rise_in_latency_is_not_taken_for_a_queue() {
    let policy = adaptive().deadline(secs(5)).build().unwrap();
    for latency in [ms(50), ms(700)] {
        let succeed = move || after(latency, Verdict::success());
        let ended = load(3000, ms(10), |overrides| start(&policy, overrides, succeed)).await;
        assert_eq!(successes(&ended), 3000);
    }
    assert_eq!(policy.snapshot().gate.limit, None);
}

#[tokio::test(start_paused = true)]
async fn throttling_and_retry_after_are_signs_of_overload() {
    for verdict in [
        Verdict::throttled(),
        Verdict::transient().retry_after(ms(200)),
    ] {
        let policy = adaptive().max_attempts(1).build().unwrap();
        load(100, ms(10), |overrides| {
            start(&policy, overrides, move || after(ms(5), verdict))
        })
        .await;
        let gate = policy.snapshot().gate;
        assert!(
            gate.state != GateState::Passing && gate.held > 80,
            "{gate:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_hangs_for_ever_does_not_shut_the_gate_for_good() {
    let policy = Settings::new()
        .mode(Mode::Adaptive)
        .max_attempts(1)
        .build()
        .unwrap();
    let hung = start(&policy, Overrides::new(), std::future::pending);
    let throttle = || {
        start(&policy, Overrides::new(), || {
            after(ms(5), Verdict::throttled())
        })
    };
    for _ in 0..20 {
        throttle().await.unwrap().unwrap_err();
    }
    assert_ne!(policy.snapshot().gate.state, GateState::Passing);

    let succeed = || after(ms(5), Verdict::success());
    let ended = load(60, secs(1), |overrides| start(&policy, overrides, succeed)).await;
    assert_eq!(successes(&ended[40..]), 20);
    assert!(!hung.is_finished());
}
