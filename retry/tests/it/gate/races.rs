//! Real threads that call, cancel and update at once.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use stormbreak::{Gate, Mode, Overrides, Policy, Settings, Verdict};
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{sleep, timeout};

use super::start;
use crate::{PATIENCE, ms};

fn settings(gate: Gate) -> Settings {
    let settings = Settings::new().mode(Mode::Adaptive).max_attempts(2);
    settings.base(ms(1)).cap(ms(1)).gate(gate)
}

/// Every kind, with waits short enough for real time.
fn gates() -> [Gate; 8] {
    let breaker = Gate::breaker().window(10).min_calls(4).open_for(ms(1));
    [
        Gate::adaptive().max_wait(ms(2)),
        Gate::limit(2).max_wait(ms(2)).max_waiting(4),
        breaker.clone().trial_calls(2),
        Gate::adaptive().enforce(false),
        Gate::limit(1).enforce(false),
        breaker.force_open(),
        Gate::none(),
        Gate::adaptive().max_waiting(0),
    ]
}

fn any_verdict(rng: &mut SmallRng) -> Verdict {
    match rng.random_range(0..8) {
        0 => Verdict::success(),
        1 => Verdict::permanent(),
        2 => Verdict::throttled(),
        3 | 4 => Verdict::timed_out(),
        _ => Verdict::transient(),
    }
}

/// Runs of instant successes, long enough for the gate to stop taking its lock, between bad spells.
async fn async_caller(policy: Policy, seed: u64) {
    let mut rng = SmallRng::seed_from_u64(seed);
    for _ in 0..3 {
        for nth in 0..1500 {
            let call = policy.retry(|| async { Ok::<_, ()>(()) }).into_future();
            // A call that is held is dropped in the line, and so is one attempt in flight in 50.
            match nth % 50 {
                0 => drop(
                    policy
                        .retry(pending::<Result<(), ()>>)
                        .into_future()
                        .now_or_never(),
                ),
                _ => drop(call.now_or_never()),
            }
        }
        for _ in 0..20 {
            let (verdict, hangs) = (any_verdict(&mut rng), rng.random_bool(0.2));
            let overrides = Overrides::new().endpoint(rng.random_range(0..3));
            let call = start(
                &policy,
                overrides.attempt_timeout(ms(1)),
                move || async move {
                    if hangs {
                        pending::<()>().await;
                    }
                    yield_now().await;
                    verdict
                },
            );
            if rng.random_bool(0.3) {
                yield_now().await;
                call.abort();
            }
            assert!(!call.await.is_err_and(|error| error.is_panic()));
        }
    }
}

fn blocking_caller(policy: &Policy, seed: u64) {
    let mut rng = SmallRng::seed_from_u64(seed);
    for nth in 0..3000 {
        let verdict = match nth % 1000 {
            ..980 => Verdict::success(),
            _ => any_verdict(&mut rng),
        };
        let call = policy.retry_blocking(|| Ok::<_, ()>(()));
        if call.classify(|_| verdict).call().is_err() && nth % 1000 < 980 {
            // Each held call costs real time, so leave the rest to the async callers.
            break;
        }
    }
}

async fn crowd(policy: &Policy) {
    let tasks = (0..6).map(|seed| tokio::spawn(async_caller(policy.clone(), seed)));
    let threads = (6..8).map(|seed| {
        let policy = policy.clone();
        spawn_blocking(move || blocking_caller(&policy, seed))
    });
    for ended in join_all(tasks.chain(threads)).await {
        ended.unwrap();
    }
}

/// Fails, and does not hang, even if a thread is stuck for good.
fn watched(policy: &Policy, race: impl Future<Output = ()>) {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(4).enable_time().build().unwrap();
    let ended = runtime.block_on(async { timeout(PATIENCE, race).await });
    runtime.shutdown_background();
    let (gate, settings) = (policy.snapshot().gate, policy.settings());
    assert!(
        ended.is_ok(),
        "a call is stuck: {gate:?} under {settings:?}"
    );
    assert_eq!((gate.in_flight, gate.waiting), (0, 0), "{settings:?}");

    // A slot that had leaked unseen would leave no room for this call.
    let only_slot = self::settings(Gate::limit(1).max_waiting(0));
    policy.update(&only_slot).unwrap();
    policy.retry_blocking(|| Ok::<_, ()>(())).call().unwrap();
}

#[test]
fn no_kind_of_gate_strands_a_call_or_leaks_a_slot() {
    for gate in gates().into_iter().take(5) {
        let policy = settings(gate).build().unwrap();
        watched(&policy, crowd(&policy));
    }
}

#[test]
fn updates_between_kinds_strand_no_call_and_leak_no_slot() {
    for pause in [Duration::ZERO, ms(15)] {
        let policy = settings(gates()[0].clone()).build().unwrap();
        let updates = async {
            let (gates, mut rng) = (gates(), SmallRng::seed_from_u64(0));
            // Ends with the crowd.
            loop {
                let gate = gates[rng.random_range(0..gates.len())].clone();
                policy.update(&settings(gate)).unwrap();
                sleep(pause).await;
            }
        };
        watched(&policy, async {
            tokio::select! {
                () = crowd(&policy) => {}
                () = updates => {}
            }
        });
    }
}

/// No timer or update comes to the rescue here, so one wake-up that is lost strands its call.
#[test]
fn a_limit_hands_every_freed_slot_on_and_is_never_exceeded() {
    let policy = settings(Gate::limit(2).max_wait(Duration::MAX));
    let policy = policy.build().unwrap();
    let caller = async |policy: Policy, inside: Arc<AtomicU32>, seed| {
        let mut rng = SmallRng::seed_from_u64(seed);
        for _ in 0..1000 {
            let inside = Arc::clone(&inside);
            let call = start(&policy, Overrides::new(), move || {
                let inside = Arc::clone(&inside);
                async move {
                    assert!(inside.fetch_add(1, SeqCst) < 2);
                    std::thread::yield_now();
                    inside.fetch_sub(1, SeqCst);
                    yield_now().await;
                    Verdict::success()
                }
            });
            if rng.random_bool(0.3) {
                yield_now().await;
                call.abort();
            }
            match call.await {
                Ok(ended) => ended.unwrap(),
                Err(error) => assert!(error.is_cancelled()),
            }
        }
    };
    watched(&policy, async {
        let inside = Arc::new(AtomicU32::new(0));
        let spawn = |seed| tokio::spawn(caller(policy.clone(), Arc::clone(&inside), seed));
        for ended in join_all((0..8).map(spawn)).await {
            ended.unwrap();
        }
    });
}

/// On a paused clock the successes take no time at all, so the path with no lock is sure to be taken.
#[tokio::test(start_paused = true)]
async fn attempts_after_a_run_of_instant_successes_are_counted_across_an_update() {
    let policy = settings(Gate::adaptive()).build().unwrap();
    for _ in 0..2000 {
        policy.retry(|| async { Ok::<_, ()>(()) }).await.unwrap();
    }
    let hung = [(); 5].map(|()| start(&policy, Overrides::new(), pending));
    sleep(ms(1)).await;
    policy.update(&settings(Gate::limit(8))).unwrap();
    assert_eq!(policy.snapshot().gate.in_flight, 5);
    hung.iter().for_each(|call| call.abort());
    sleep(ms(1)).await;
    assert_eq!(policy.snapshot().gate.in_flight, 0);
}
