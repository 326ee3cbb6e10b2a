//! Hedging on a paused clock, through the async closure and the generic tower layer.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use stormbreak::StopReason::{AttemptsExhausted, Deadline, NotRepeatable};
use stormbreak::tower::RetryLayer;
use stormbreak::unstable::{self, CallOptions};
use stormbreak::{
    Budget, EventKind, Gate, Hedge, Mode, Overrides, Policy, Settings, Share, StopReason, Verdict,
};
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::{Journal, ms, quick, secs};

const OK: Verdict = Verdict::success();
const FAIL: Verdict = Verdict::transient();
const NEVER: (u64, Verdict) = (1_000_000, OK);

/// What came of a call: the winner's number or the stop reason, then milliseconds since its start.
#[derive(Debug, PartialEq)]
struct Run {
    result: Result<usize, StopReason>,
    ended: u128,
    sent: Vec<u128>,
}

fn run(result: Result<usize, StopReason>, ended: u128, sent: &[u128]) -> Run {
    let sent = sent.to_vec();
    Run {
        result,
        ended,
        sent,
    }
}

/// `script` gives each attempt's latency in milliseconds and its verdict. The last holds from then on.
async fn call(
    policy: &Policy,
    overrides: Overrides,
    script: &[(u64, Verdict)],
    layer: bool,
) -> Run {
    let (began, sent, script) = (
        Instant::now(),
        Arc::new(Mutex::new(Vec::new())),
        script.to_vec(),
    );
    let log = Arc::clone(&sent);
    let operation = move || {
        let mut log = log.lock().unwrap();
        log.push(began.elapsed().as_millis());
        let (number, (latency, verdict)) = (log.len(), script[log.len().min(script.len()) - 1]);
        async move {
            sleep(ms(latency)).await;
            std::io::Result::Ok((number, verdict))
        }
    };
    let stop = Arc::new(Mutex::new(None));
    let seen = Arc::clone(&stop);
    policy.observe(move |event| {
        if let EventKind::Finished { stop, .. } = event.kind() {
            *seen.lock().unwrap() = stop;
        }
    });
    let judge = |result: &std::io::Result<(usize, Verdict)>| result.as_ref().unwrap().1;
    let answer = if layer {
        let layer = RetryLayer::new(policy.clone()).classify(judge);
        let layer = layer.overrides(move |()| overrides.clone());
        layer
            .layer(service_fn(move |()| operation()))
            .oneshot(())
            .await
            .ok()
    } else {
        policy
            .retry(operation)
            .classify(judge)
            .with(overrides)
            .await
            .ok()
    };
    let result = stop
        .lock()
        .unwrap()
        .map_or_else(|| Ok(answer.unwrap().0), Err);
    run(result, began.elapsed().as_millis(), &sent.lock().unwrap())
}

async fn check(settings: Settings, script: &[(u64, Verdict)], expected: Run) {
    for layer in [false, true] {
        let policy = settings.build().unwrap();
        assert_eq!(
            call(&policy, Overrides::new(), script, layer).await,
            expected
        );
        let (budget, gate) = (policy.snapshot().budget, policy.snapshot().gate);
        assert_eq!(
            [budget.in_flight, budget.active_retries, gate.in_flight],
            [0; 3]
        );
    }
}

fn hedged(attempts: u32) -> Settings {
    quick(attempts).hedge(Hedge::after(ms(50)))
}

#[tokio::test(start_paused = true)]
async fn the_first_success_wins() {
    check(hedged(3), &[(40, OK)], run(Ok(1), 40, &[0])).await;
    check(hedged(3), &[NEVER, (10, OK)], run(Ok(2), 60, &[0, 50])).await;
    check(hedged(3), &[(70, OK), NEVER], run(Ok(1), 70, &[0, 50])).await;
    check(
        hedged(3),
        &[NEVER, (80, OK), NEVER],
        run(Ok(2), 130, &[0, 50, 100]),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn hedges_count_as_attempts_and_five_run_at_most() {
    let late = |attempts| hedged(attempts).deadline(secs(1));
    check(late(2), &[NEVER], run(Err(Deadline), 1000, &[0, 50])).await;
    check(
        late(99),
        &[NEVER],
        run(Err(Deadline), 1000, &[0, 50, 100, 150, 200]),
    )
    .await;
    check(
        late(9).mode(Mode::None),
        &[NEVER],
        run(Err(Deadline), 1000, &[0]),
    )
    .await;
    check(
        hedged(2),
        &[(60, FAIL)],
        run(Err(AttemptsExhausted), 110, &[0, 50]),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_permanent_failure_is_the_answer_whoever_gets_it() {
    let (no, stop) = (Verdict::permanent(), Err(StopReason::NotRetryable));
    check(hedged(3), &[(60, no), NEVER], run(stop, 60, &[0, 50])).await;
    check(hedged(3), &[NEVER, (5, no)], run(stop, 55, &[0, 50])).await;
}

#[tokio::test(start_paused = true)]
async fn no_other_failure_ends_a_call_that_has_another_attempt_running() {
    for early in [FAIL, Verdict::throttled(), FAIL.not_repeatable()] {
        check(
            hedged(2),
            &[(200, OK), (1, early)],
            run(Ok(1), 200, &[0, 50]),
        )
        .await;
        check(
            hedged(2),
            &[(60, early), (200, OK)],
            run(Ok(2), 250, &[0, 50]),
        )
        .await;
    }
    let cut_short = hedged(2).attempt_timeout(ms(80));
    check(cut_short, &[NEVER, (70, OK)], run(Ok(2), 120, &[0, 50])).await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_follows_once_all_have_failed_and_is_hedged_in_its_turn() {
    let script = [(60, FAIL), (20, FAIL), NEVER, (5, OK)];
    check(hedged(4), &script, run(Ok(4), 127, &[0, 50, 72, 122])).await;
}

#[tokio::test(start_paused = true)]
async fn what_a_hedge_is_told_holds_for_the_whole_call() {
    let banned = [(200, FAIL), (1, FAIL.not_repeatable())];
    check(hedged(5), &banned, run(Err(NotRepeatable), 200, &[0, 50])).await;

    let script = [
        (200, FAIL),
        (1, Verdict::throttled().retry_after(secs(2))),
        (1, OK),
    ];
    let sent = call(
        &hedged(5).build().unwrap(),
        Overrides::new(),
        &script,
        false,
    )
    .await
    .sent;
    assert!(sent.len() == 3 && sent[2] >= 2051, "{sent:?}");
}

#[tokio::test(start_paused = true)]
async fn work_that_must_not_run_twice_at_once_is_not_hedged() {
    let policy = hedged(3).build().unwrap();
    for layer in [false, true] {
        let once = Overrides::new().idempotent(false);
        assert_eq!(
            call(&policy, once, &[(500, OK)], layer).await,
            run(Ok(1), 500, &[0])
        );
    }
    let mut sent = 0;
    let borrowing = policy.retry_mut(&mut sent, async |mut sent| {
        *sent += 1;
        sleep(ms(500)).await;
        Ok::<_, ()>(())
    });
    borrowing.await.unwrap();
    assert_eq!(sent, 1);
}

/// Hedges sent by 400 calls, 8 at a time, whose leads are slow and whose hedges win.
async fn hedges_of_slow_calls(policy: &Policy) -> u32 {
    let sent = &AtomicU32::new(0);
    let call = |_| {
        let mut latencies = [ms(80)].into_iter();
        policy.retry(move || {
            sent.fetch_add(1, SeqCst);
            sleep(latencies.next().unwrap_or(ms(1))).map(Ok::<_, ()>)
        })
    };
    for _ in 0..50 {
        join_all((0..8).map(call)).await;
    }
    sent.load(SeqCst) - 400
}

#[tokio::test(start_paused = true)]
async fn every_budget_bounds_hedges_and_keeps_half_for_retries() {
    for (settings, expected) in [
        (hedged(2), 400),
        // Half of the bucket, and then one for each five successes.
        (hedged(2).budget(Budget::token_bucket()), 128),
        (hedged(2).gate(Gate::adaptive()), 128),
        (hedged(2).budget(Budget::grpc_throttle()), 41),
        (hedged(2).budget(Budget::ratio(Share::percent(10.0))), 90),
        (
            hedged(2).budget(Budget::concurrency(Share::percent(0.0), 6)),
            150,
        ),
        (hedged(2).gate(Gate::limit(10)), 100),
    ] {
        let policy = settings.build().unwrap();
        assert_eq!(hedges_of_slow_calls(&policy).await, expected, "{policy:?}");
        let retried = call(&policy, Overrides::new(), &[(1, FAIL), (1, OK)], false).await;
        assert_eq!(retried.result, Ok(2), "{policy:?}");
        assert_eq!(policy.snapshot().budget.refused, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn hedges_let_the_queue_of_a_busy_server_drain_after_a_stall() {
    let fixed = Settings::new()
        .hedge(Hedge::after(ms(50)))
        .deadline(secs(1));
    let p95 = Settings::new().mode(Mode::Hedged);
    for settings in [p95, fixed.clone(), fixed.mode(Mode::RatioBudget)] {
        let (policy, began) = (&settings.build().unwrap(), Instant::now());
        // It takes 1,000 requests a second in turn, and finishes those that were cancelled.
        let free_at = &Mutex::new(began);
        let attempt = move || {
            let mut free_at = free_at.lock().unwrap();
            *free_at = Instant::now().max(*free_at) + ms(1);
            if (began + secs(2)..began + ms(2300)).contains(&free_at) {
                *free_at = began + ms(2300);
            }
            tokio::time::sleep_until(*free_at + ms(10)).map(Ok::<_, ()>)
        };
        let call = |number| async move {
            sleep(secs(1) * number / 900).await;
            let sent = Instant::now();
            policy.retry(attempt).await.map(|()| sent.elapsed())
        };
        let took = join_all((0..900 * 12).map(call)).await;
        let last = took.last().unwrap();
        assert!(
            last.as_ref().is_ok_and(|took| *took < ms(30)),
            "{last:?} under {policy:?}"
        );
        assert!(took.iter().all(Result::is_ok));
    }
}

#[tokio::test(start_paused = true)]
async fn hedging_goes_on_beside_a_bad_replica_that_makes_many_calls_late() {
    let policy = hedged(3).build().unwrap();
    let (mut rng, mut slow) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    for _ in 0..2000 {
        let began = Instant::now();
        let attempt = || sleep(ms(if rng.random_ratio(1, 5) { 1000 } else { 10 })).map(Ok::<_, ()>);
        policy.retry(attempt).await.unwrap();
        slow += u32::from(began.elapsed() >= secs(1));
    }
    // With no hedging it is 400, and with three attempts for each call 16.
    assert!(slow < 40, "{slow}");
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_the_gate_turns_away_costs_nothing() {
    let policy = hedged(3)
        .budget(Budget::token_bucket())
        .gate(Gate::limit(1))
        .build()
        .unwrap();
    let failed = call(
        &policy,
        Overrides::new(),
        &[(500, Verdict::permanent())],
        false,
    )
    .await;
    assert_eq!(
        (failed.sent, policy.snapshot().budget.tokens),
        (vec![0], Some(500.0))
    );
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_attempt_is_no_failure() {
    let breaker = Gate::breaker()
        .min_calls(1)
        .failure_rate(Share::percent(1.0));
    let policy = hedged(2).gate(breaker).build().unwrap();
    let journal = Journal::of(&policy);
    for _ in 0..2 {
        assert_eq!(
            call(&policy, Overrides::new(), &[NEVER, (1, OK)], false)
                .await
                .result,
            Ok(2)
        );
    }
    let name = |event: &EventKind| match event {
        EventKind::AttemptEnded { verdict, .. } => verdict.as_str().to_owned(),
        other => format!("{other:?}"),
    };
    let steps: Vec<_> = journal.events()[..7].iter().map(name).collect();
    assert_eq!(
        steps.join(", "),
        "Started, AttemptStarted, AttemptStarted, Hedged, AttemptCancelled, success, Finished { stop: None }"
    );
}

#[tokio::test(start_paused = true)]
async fn dropping_the_call_drops_every_attempt() {
    let budget = Budget::concurrency(Share::percent(20.0), 9);
    let policy = hedged(3)
        .budget(budget)
        .gate(Gate::limit(9))
        .build()
        .unwrap();
    let alive = Arc::new(());
    let hang = || {
        let alive = Arc::clone(&alive);
        async move {
            let _alive = alive;
            std::future::pending::<Result<(), ()>>().await
        }
    };
    let held = || {
        let now = policy.snapshot();
        (
            Arc::strong_count(&alive) - 1,
            now.budget.in_flight,
            now.gate.in_flight,
        )
    };
    let mut call = Box::pin(policy.retry(hang));
    timeout(ms(500), &mut call).await.unwrap_err();
    assert_eq!(held(), (3, 3, 3));
    drop(call);
    assert_eq!(held(), (0, 0, 0));
}

/// The share of extra requests, and the sorted latencies, of calls made one after another.
async fn at_p95(
    calls: u32,
    mut latency: impl FnMut(u32, &mut Xoshiro256PlusPlus) -> Duration,
    route: impl Fn(u32) -> bool,
) -> (f64, Vec<Duration>) {
    let policy = Settings::new().mode(Mode::Hedged).build().unwrap();
    let (mut rng, mut sent, mut took) = (Xoshiro256PlusPlus::seed_from_u64(1), 0, Vec::new());
    for number in 0..calls {
        let began = Instant::now();
        let attempt = || {
            sent += 1;
            let latency = latency(number, &mut rng);
            async move {
                sleep(latency).await;
                Ok::<_, ()>(())
            }
        };
        let route = Overrides::new().endpoint(route(number));
        policy.retry(attempt).with(route).await.unwrap();
        took.push(began.elapsed());
    }
    took.sort();
    (f64::from(sent - calls) / f64::from(calls), took)
}

#[tokio::test(start_paused = true)]
async fn p95_cuts_a_rare_slow_tail_for_a_twentieth_more_requests() {
    for is_even in [true, false] {
        let latency = |_, rng: &mut Xoshiro256PlusPlus| {
            let usual = if is_even {
                ms(100)
            } else {
                ms(100).mul_f64(rng.sample(Exp1))
            };
            usual * if rng.random_ratio(1, 100) { 50 } else { 1 }
        };
        let (extra, took) = at_p95(10_000, latency, |_| true).await;
        // With no hedging it is 5 s, or 11.5 s where latencies vary.
        let most = if is_even { ms(500) } else { ms(1150) };
        assert!(
            extra <= 0.06 && took[9990] <= most,
            "{extra} {:?}",
            took[9990]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn p95_follows_a_change_and_is_not_misled_by_a_slow_start_or_a_slow_route() {
    let around =
        |millis, rng: &mut Xoshiro256PlusPlus| ms(millis).mul_f64(rng.random_range(0.5..1.5));
    let slower = |number, rng: &mut _| around(if number < 1000 { 100 } else { 1000 }, rng);
    let cold = |number, rng: &mut _| around(if number < 1 { 10_000 } else { 100 }, rng);
    for (extra, _) in [
        at_p95(4000, slower, |_| true).await,
        at_p95(1000, cold, |_| true).await,
    ] {
        assert!((0.03..0.08).contains(&extra), "{extra}");
    }

    let (is_report, mut reports) = (|number| number % 40 == 0, 0);
    let mixed = |number, rng: &mut _| {
        reports += u32::from(is_report(number));
        around(if is_report(number) { 5000 } else { 100 }, rng)
    };
    at_p95(8000, mixed, is_report).await;
    assert!(reports < 230, "{reports} requests for 200 reports");
}

#[tokio::test(start_paused = true)]
async fn paths_with_names_in_them_share_a_percentile_and_leave_other_routes_alone() {
    let policy = Settings::new().mode(Mode::Hedged).build().unwrap();
    let attempts = async |path: &str, latency| {
        let endpoint = Some(unstable::endpoint("GET", path));
        let route = unstable::overrides(CallOptions {
            endpoint,
            ..CallOptions::default()
        });
        let mut sent = 0;
        let attempt = || sleep((sent += 1, ms(latency)).1).map(Ok::<_, ()>);
        policy.retry(attempt).with(route).await.unwrap();
        sent
    };
    let name = |number: u32| {
        number
            .to_string()
            .bytes()
            .map(|digit| char::from(digit + 49))
            .collect::<String>()
    };
    for number in 0..1000 {
        attempts("/health", 1).await;
        attempts(&format!("/users/{}", name(number)), 10).await;
    }
    assert_eq!(attempts("/users/ada", 2000).await, 3);
    for _ in 0..20 {
        assert_eq!(attempts("/report", 2000).await, 1);
    }
}

#[test]
fn hedging_is_read_written_and_checked() {
    let read = |text: &str| serde_saphyr::from_str::<Settings>(text).map_err(|it| it.to_string());
    for (text, hedge) in [
        ("hedge: {after: 50ms}", Hedge::after(ms(50))),
        ("hedge: {after: P99.9}", Hedge::at_percentile(99.9)),
        ("{mode: hedged, hedge: {after: none}}", Hedge::none()),
    ] {
        let settings = read(text).unwrap();
        assert_eq!(settings, settings.clone().hedge(hedge));
        let full = settings.build().unwrap().settings();
        assert_eq!(read(&serde_json::to_string(&full).unwrap()).unwrap(), full);
    }
    for (text, phrase) in [
        ("hedge: {after: 50}", "needs a unit"),
        ("hedge: {after: 95%}", "such as p95"),
        ("hedge: 50ms", ""),
        (
            "hedge: {after: p999}",
            "hedge.after must be from p50 to p99.9",
        ),
        ("hedge: {after: pNaN}", "hedge.after must be from"),
        ("hedge: {after: 0s}", "hedge.after must be above 0s"),
    ] {
        let built = read(text).and_then(|it| it.build().map_err(|error| error.to_string()));
        let problem = built.unwrap_err();
        assert!(problem.contains(phrase), "{problem}");
    }
}
