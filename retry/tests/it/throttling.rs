//! Servers that say when to come back, and a budget that runs out.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use stormbreak::StopReason::BudgetExhausted;
use stormbreak::{Budget, Mode, Policy, Settings, Verdict};
use tokio::time::{Instant, sleep, timeout};

use crate::http::client::Via;
use crate::http::server::{Server, chunked, status};
use crate::{ms, quick, secs};

const WAIT_A_SECOND: Verdict = Verdict::throttled().retry_after(secs(1));

fn patient() -> Settings {
    Settings::new()
        .max_attempts(10)
        .attempt_timeout(secs(5))
        .deadline(secs(30))
}

fn penniless() -> Settings {
    Settings::new().budget(Budget::token_bucket_with_capacity(0.0))
}

/// A call whose attempts take `latency`, and fail with whatever `server` says but a success.
async fn call(policy: &Policy, latency: Duration, server: impl Fn() -> Verdict) -> bool {
    let attempt = || async {
        let verdict = server();
        sleep(if verdict.is_success() { latency } else { ms(1) }).await;
        verdict.is_success().then_some(()).ok_or(verdict)
    };
    let judge = |result: &Result<(), Verdict>| result.err().unwrap_or(Verdict::success());
    policy.retry(attempt).classify(judge).await.is_ok()
}

/// Takes so many requests a second: from a bucket that refills evenly, or else in fixed windows.
struct Limiter {
    per_second: f64,
    is_even: bool,
    began: Instant,
    /// Requests left, and the second in which they were counted.
    state: Mutex<(f64, f64)>,
}

impl Limiter {
    fn new(per_second: f64, is_even: bool) -> Self {
        let (began, state) = (Instant::now(), Mutex::new((per_second, 0.0)));
        Self {
            per_second,
            is_even,
            began,
            state,
        }
    }

    fn admits(&self) -> bool {
        let now = self.began.elapsed().as_secs_f64();
        let now = if self.is_even { now } else { now.floor() };
        let (left, then) = &mut *self.state.lock().unwrap();
        *left =
            (*left + (now - std::mem::replace(then, now)) * self.per_second).min(self.per_second);
        let admits = *left >= 1.0;
        *left -= f64::from(admits);
        admits
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_budget_never_raises_the_load_of_workers_that_call_again_at_once() {
    let budgeted = [
        Mode::TokenBucket,
        Mode::GrpcThrottle,
        Mode::RatioBudget,
        Mode::IstioBudget,
        Mode::Adaptive,
        Mode::Hedged,
    ];
    for refusal in [WAIT_A_SECOND, Verdict::throttled()] {
        let load = async |mode| {
            let (policy, sent) = (
                Settings::new().mode(mode).build().unwrap().seeded(1),
                AtomicU32::new(0),
            );
            let server = || (sent.fetch_add(1, SeqCst), refusal).1;
            let worker = || async { while !call(&policy, ms(1), server).await {} };
            timeout(secs(60), join_all((0..16).map(|_| worker())))
                .await
                .unwrap_err();
            sent.into_inner()
        };
        let unbudgeted = load(Mode::FullJitter).await;
        for mode in budgeted {
            let sent = load(mode).await;
            assert!(sent < unbudgeted, "{mode}: {sent} against {unbudgeted}");
        }
    }
}

#[tokio::test]
async fn a_server_that_always_throttles_gets_under_fifty_requests_a_second() {
    let through = async |via: Via| {
        let server = Server::answering(|index, _| match index {
            ..150 => status(503),
            _ => status(429).header("retry-after", "1"),
        });
        let (policy, url) = (Policy::default(), server.url());
        let client = via.with(policy.clone());
        join_all((0..50).map(|_| client.get(&url))).await;
        let emptied = policy.snapshot().destinations.into_values().next().unwrap();
        assert_eq!(emptied.budget.tokens, Some(0.0));

        let began = Instant::now();
        let worker = async |_| {
            while began.elapsed() < secs(2) {
                assert_eq!(
                    client.get(&url).await.summary(),
                    (Some(429), 1, Some(BudgetExhausted))
                );
            }
        };
        join_all((0..16).map(worker)).await;
        assert!(server.requests() - 150 < 2 * 50, "{}", server.requests());
    };
    tokio::join!(through(Via::Reqwest), through(Via::Tower));
}

#[tokio::test(start_paused = true)]
async fn a_batch_drains_at_the_pace_of_a_rate_limit() {
    let mut missed = Vec::new();
    for seed in 0..48u64 {
        let mode = [Mode::TokenBucket, Mode::Adaptive][seed as usize / 24];
        let (is_even, latency) = (seed % 2 == 0, ms([1, 40, 300][seed as usize % 3]));
        let spread = ms([0, 0, 1, 3][seed as usize / 6 % 4]);
        let limiter = Limiter::new(50.0, is_even);
        sleep(ms(seed * 41)).await;
        let policy = patient().mode(mode).build().unwrap().seeded(seed);
        let server = || {
            if limiter.admits() {
                Verdict::success()
            } else {
                WAIT_A_SECOND
            }
        };
        let job = async |number| {
            sleep(spread * number).await;
            call(&policy, latency, server).await
        };
        let failed = join_all((0..300).map(job))
            .await
            .iter()
            .filter(|ok| !**ok)
            .count();
        missed.extend((failed > 0).then_some((seed, failed)));
    }
    assert_eq!(missed, []);
}

#[tokio::test]
async fn three_hundred_requests_at_once_all_pass_a_limit_of_fifty_a_second() {
    let batch = async |via: Via, mode| {
        let limiter = Limiter::new(50.0, false);
        let server = Server::answering(move |_, _| match limiter.admits() {
            true => status(200),
            false => status(429).header("retry-after", "1"),
        });
        let (client, url) = (via.client(patient().mode(mode)), server.url());
        let answers = join_all((0..300).map(|_| client.get(&url))).await;
        let failed = answers.iter().filter(|it| it.summary().0 != Some(200));
        assert_eq!(failed.count(), 0, "{mode}");
    };
    // One after the other, to stay within the usual limit of 1,024 open files.
    batch(Via::Reqwest, Mode::Adaptive).await;
    batch(Via::Tower, Mode::TokenBucket).await;
}

#[tokio::test(start_paused = true)]
async fn a_steady_load_that_is_told_to_wait_is_still_cut_by_the_budget() {
    // Calls a second, what the server takes, and the most requests for 100 calls.
    for (rate, limit, most) in [
        (100, 0.0, 102),
        (5, 0.0, 134),
        (100, 50.0, 125),
        (200, 50.0, 112),
    ] {
        let (policy, sent) = (patient().build().unwrap().seeded(1), AtomicU32::new(0));
        let limiter = Limiter::new(limit, true);
        let server = || {
            sent.fetch_add(1, SeqCst);
            if limiter.admits() {
                Verdict::success()
            } else {
                WAIT_A_SECOND
            }
        };
        let job = async |number| {
            sleep(secs(1) * number / rate).await;
            call(&policy, ms(10), server).await
        };
        join_all((0..60 * rate).map(job)).await;
        let per_hundred = sent.into_inner() * 100 / (60 * rate);
        assert!(
            per_hundred <= most,
            "{per_hundred} at {rate} against {limit}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_the_budget_is_bounded_in_time_and_in_calls() {
    let took = async |policy: &Policy, verdict: Verdict| {
        let began = Instant::now();
        assert!(!call(policy, ms(1), || verdict).await);
        began.elapsed()
    };
    for (settings, range) in [
        (penniless(), secs(2)..ms(2510)),
        (penniless().deadline(ms(1500)), secs(1)..ms(1500)),
        (penniless().max_attempts(u32::MAX), secs(50)..ms(60_010)),
        (penniless().max_attempts(1), ms(0)..ms(2)),
    ] {
        let took = took(&settings.build().unwrap(), WAIT_A_SECOND).await;
        assert!(range.contains(&took), "{took:?} under {settings:?}");
    }
    let policy = penniless().build().unwrap();
    assert_eq!(took(&policy, Verdict::transient()).await, ms(1));
    for _ in 0..2 {
        let all = join_all((0..10_500).map(|_| took(&policy, WAIT_A_SECOND))).await;
        assert_eq!(all.iter().filter(|took| **took > ms(1)).count(), 10_000);
        let dropped = join_all((0..10).map(|_| took(&policy, WAIT_A_SECOND)));
        timeout(ms(100), dropped).await.unwrap_err();
    }
}

#[tokio::test]
async fn a_call_that_waited_in_vain_ends_with_the_whole_response_and_frees_its_connection() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::start([chunked(429, "text/plain", &["slow ", "down", ""])]);
        let settings = penniless().mode(Mode::Exponential).base(ms(20));
        let answer = via.client(settings).get(&server.url()).await;
        assert_eq!(answer.summary(), (Some(429), 1, Some(BudgetExhausted)));
        assert_eq!(answer.text().await.unwrap(), "slow down");
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_was_judged_throttled_is_never_lost() {
    let policy = quick(3)
        .budget(Budget::token_bucket_with_capacity(0.0))
        .build()
        .unwrap();
    let judge = |_: &Result<u16, ()>| Verdict::throttled();
    assert_eq!(
        policy
            .retry(|| async { Ok(429) })
            .classify(judge)
            .await
            .unwrap(),
        429
    );
    let began = std::time::Instant::now();
    assert_eq!(
        policy
            .retry_blocking(|| Ok(429))
            .classify(judge)
            .call()
            .unwrap(),
        429
    );
    assert!(began.elapsed() >= ms(3));
}

#[tokio::test(start_paused = true)]
async fn workers_whose_refusals_are_values_wait_at_their_next_call() {
    let (policy, sent) = (Policy::default().seeded(1), AtomicU32::new(0));
    let refused = || async {
        sent.fetch_add(1, SeqCst);
        Ok::<_, ()>((sleep(ms(10)).await, 429).1)
    };
    let worker = async |_| {
        while policy
            .retry(refused)
            .classify(|_| WAIT_A_SECOND)
            .await
            .unwrap()
            == 429
        {}
    };
    timeout(secs(60), join_all((0..16).map(worker)))
        .await
        .unwrap_err();
    assert!(sent.load(SeqCst) < 60 * 21, "{sent:?}");

    sleep(secs(2)).await;
    let began = Instant::now();
    assert!(call(&policy, ms(1), Verdict::success).await);
    assert_eq!(began.elapsed(), ms(1));
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_has_refilled_by_the_end_of_the_wait_is_used_at_once() {
    // A full bucket, and then a scarce one in a call that has no round to spare.
    for (refill, attempts) in [(100.0, 9), (0.5, 2)] {
        let budget = Budget::token_bucket()
            .refill_per_second(refill)
            .timeout_cost(500.0);
        let policy = quick(attempts).budget(budget).build().unwrap();
        call(&policy, ms(1), Verdict::timed_out).await;
        let began = Instant::now();
        let server = || match began.elapsed() < secs(20) {
            true => Verdict::throttled().retry_after(secs(20)),
            false => Verdict::success(),
        };
        assert!(call(&policy, ms(1), server).await);
        assert!(began.elapsed() < secs(26));
    }
}

#[tokio::test(start_paused = true)]
async fn throttling_has_a_cost_of_its_own_and_else_that_of_a_retry() {
    let costly = || Budget::token_bucket().retry_cost(14.0).timeout_cost(20.0);
    for (budget, verdict, left) in [
        (costly(), WAIT_A_SECOND, 486.0),
        (costly().throttle_cost(5.0), WAIT_A_SECOND, 495.0),
        (costly().throttle_cost(5.0), Verdict::transient(), 486.0),
        (costly().throttle_cost(5.0), Verdict::timed_out(), 480.0),
    ] {
        let policy = quick(2).budget(budget).build().unwrap();
        call(&policy, ms(1), || verdict).await;
        assert_eq!(policy.snapshot().budget.tokens, Some(left));
    }
}

#[test]
fn every_key_of_a_budget_can_be_set_in_code() {
    let bucket = Budget::token_bucket_with_capacity(1.0)
        .retry_cost(2.0)
        .timeout_cost(3.0);
    let bucket = bucket
        .throttle_cost(4.0)
        .success_reward(5.0)
        .refill_per_second(6.0);
    let ratio = Budget::ratio_with_reserve(stormbreak::Share::percent(7.0), 8.0).ttl(secs(9));
    for (budget, text) in [
        (
            bucket,
            "{kind: token-bucket, capacity: 1, retry_cost: 2, timeout_cost: 3, throttle_cost: 4, success_reward: 5, refill_per_second: 6}",
        ),
        (
            ratio,
            "{kind: ratio, percent: 7, reserve_per_second: 8, ttl: 9s}",
        ),
    ] {
        assert_eq!(serde_saphyr::from_str::<Budget>(text).unwrap(), budget);
    }
    let negative = Settings::new().budget(Budget::token_bucket().throttle_cost(-1.0));
    assert_eq!(negative.build().unwrap_err().key(), "budget.throttle_cost");
}
