//! One suite on a paused clock, run through the async closure and the generic tower layer.

mod blocking;
mod ergonomics;

use std::future::{pending, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use stormbreak::StopReason::{
    AttemptsExhausted, Deadline, NotRepeatable, NotRetryable, RetryAfterTooLong,
};
use stormbreak::tower::RetryLayer;
use stormbreak::{Budget, Error, Gate, Mode, Overrides, Policy, StopReason, Verdict};
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::{Journal, ms, quick, secs};

#[derive(Clone, Copy)]
pub(crate) enum Via {
    Closure,
    Layer,
}

/// An attempt's error: its number, and what it means.
#[derive(Debug, PartialEq)]
pub(crate) struct Failure(u32, Verdict);

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "attempt {} failed", self.0)
    }
}

impl std::error::Error for Failure {}

fn attempt(number: u32, verdict: Verdict) -> Result<u32, Failure> {
    verdict
        .is_success()
        .then_some(number)
        .ok_or(Failure(number, verdict))
}

fn judge(result: &Result<u32, Failure>) -> Verdict {
    result
        .as_ref()
        .map_or_else(|failure| failure.1, |_| Verdict::success())
}

impl Via {
    /// `script` gives each attempt's verdict by its number, or `None` for no answer.
    pub(crate) async fn call(
        self,
        policy: &Policy,
        overrides: Overrides,
        script: impl Fn(u32) -> Option<Verdict> + Clone + Send + 'static,
    ) -> Result<u32, Error> {
        let sent = Arc::new(AtomicU32::new(0));
        let operation = move || {
            let number = sent.fetch_add(1, SeqCst) + 1;
            match script(number) {
                Some(verdict) => ready(attempt(number, verdict)).left_future(),
                None => pending().right_future(),
            }
        };
        match self {
            Self::Closure => {
                let call = policy.retry(operation).classify(judge).with(overrides);
                call.await.map_err(Error::boxed)
            }
            Self::Layer => {
                let layer = RetryLayer::new(policy.clone())
                    .classify(judge)
                    .overrides(Overrides::clone);
                layer
                    .layer(service_fn(move |_| operation()))
                    .oneshot(overrides)
                    .await
            }
        }
    }

    pub(crate) async fn failing(
        self,
        policy: &Policy,
        overrides: Overrides,
        verdict: Verdict,
    ) -> (u32, StopReason) {
        let error = self
            .call(policy, overrides, move |_| Some(verdict))
            .await
            .unwrap_err();
        (error.attempts(), error.reason())
    }
}

macro_rules! through_each_way {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[tokio::test(start_paused = true)]
            async fn closure() {
                super::$test(crate::closures::Via::Closure).await;
            }

            #[tokio::test(start_paused = true)]
            async fn layer() {
                super::$test(crate::closures::Via::Layer).await;
            }
        })*
    };
}

through_each_way!(
    a_success_is_not_retried,
    five_failures_end_in_an_error_that_holds_the_last,
    a_verdict_can_end_the_call,
    a_wait_of_zero_still_yields,
    the_largest_limits_do_not_panic,
    the_deadline_stops_a_wait_that_would_pass_it,
    the_deadline_cuts_off_an_attempt,
    a_timeout_keeps_the_error_before_it,
    calls_with_their_own_limits_share_one_budget,
    a_call_under_way_follows_an_update,
    a_dropped_call_leaks_nothing,
    a_panic_leaks_nothing,
);

fn none() -> Overrides {
    Overrides::new()
}

fn permits(policy: &Policy) -> (u32, u32) {
    let budget = policy.snapshot().budget;
    (budget.in_flight, budget.active_retries)
}

async fn a_success_is_not_retried(via: Via) {
    let result = via
        .call(&Policy::default(), none(), |_| Some(Verdict::success()))
        .await;
    assert_eq!(result.unwrap(), 1);
}

async fn five_failures_end_in_an_error_that_holds_the_last(via: Via) {
    let (policy, began) = (quick(5).base(secs(1)).build().unwrap(), Instant::now());
    let error = via
        .call(&policy, none(), |_| Some(Verdict::transient()))
        .await
        .unwrap_err();
    assert_eq!(began.elapsed(), secs(1 + 2 + 4 + 8));
    assert_eq!((error.attempts(), error.reason()), (5, AttemptsExhausted));
    assert_eq!(
        std::error::Error::source(&error).unwrap().to_string(),
        "attempt 5 failed"
    );
}

async fn a_verdict_can_end_the_call(via: Via) {
    let policy = Policy::default();
    for (overrides, verdict, reason) in [
        (none(), Verdict::permanent(), NotRetryable),
        (none(), Verdict::transient().not_repeatable(), NotRepeatable),
        (
            none().idempotent(false),
            Verdict::transient(),
            NotRepeatable,
        ),
        (
            none(),
            Verdict::throttled().retry_after(secs(61)),
            RetryAfterTooLong,
        ),
    ] {
        assert_eq!(via.failing(&policy, overrides, verdict).await, (1, reason));
    }
}

async fn a_wait_of_zero_still_yields(via: Via) {
    let turns = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&turns);
    tokio::spawn(async move {
        for _ in 0..2000 {
            counted.fetch_add(1, SeqCst);
            tokio::task::yield_now().await;
        }
    });
    let (policy, began) = (quick(1026).base(ms(0)).build().unwrap(), Instant::now());
    let call = tokio::spawn(async move {
        let failed = via.failing(&policy, none(), Verdict::transient()).await;
        (failed, turns.load(SeqCst))
    });
    let (failed, turns) = call.await.unwrap();
    assert_eq!(
        (failed, began.elapsed()),
        ((1026, AttemptsExhausted), ms(0))
    );
    assert!(turns > 10, "the other task ran {turns} times");
}

async fn the_largest_limits_do_not_panic(via: Via) {
    let max = Duration::MAX;
    for base in [secs(1 << 31), max] {
        let settings = quick(u32::MAX)
            .base(base)
            .cap(max)
            .deadline(max)
            .attempt_timeout(max);
        let policy = settings.build().unwrap();
        let ended = timeout(
            secs(3600),
            via.failing(&policy, none(), Verdict::transient()),
        )
        .await;
        // A wait of 68 years is still going, and one longer than the clock can hold is refused.
        assert_eq!(ended.ok(), (base == max).then_some((1, Deadline)));
    }
}

async fn the_deadline_stops_a_wait_that_would_pass_it(via: Via) {
    let (policy, began) = (
        quick(9).base(secs(1)).deadline(secs(5)).build().unwrap(),
        Instant::now(),
    );
    assert_eq!(
        via.failing(&policy, none(), Verdict::transient()).await,
        (3, Deadline)
    );
    assert_eq!(began.elapsed(), secs(3));
}

async fn the_deadline_cuts_off_an_attempt(via: Via) {
    let (policy, began) = (
        quick(9).attempt_timeout(secs(3)).build().unwrap(),
        Instant::now(),
    );
    let error = via
        .call(&policy, none().deadline(secs(5)), |_| None)
        .await
        .unwrap_err();
    assert_eq!(
        (error.attempts(), error.reason(), began.elapsed()),
        (2, Deadline, secs(5))
    );
    assert!(error.is_timeout() && error.last_error().is_none());
}

async fn a_timeout_keeps_the_error_before_it(via: Via) {
    let policy = quick(2).attempt_timeout(secs(1)).build().unwrap();
    let script = |number| (number == 1).then(Verdict::transient);
    let error = via.call(&policy, none(), script).await.unwrap_err();
    assert!(error.is_timeout());
    assert_eq!(
        error.last_error().unwrap().downcast_ref(),
        Some(&Failure(1, Verdict::transient()))
    );
}

async fn calls_with_their_own_limits_share_one_budget(via: Via) {
    let policy = Policy::default();
    for attempts in [4, 2] {
        let failed = via.failing(&policy, none().max_attempts(attempts), Verdict::transient());
        assert_eq!(failed.await, (attempts, AttemptsExhausted));
    }
    assert_eq!(policy.snapshot().budget.tokens, Some(480.0));
}

async fn a_call_under_way_follows_an_update(via: Via) {
    let policy = quick(2)
        .base(secs(2))
        .budget(Budget::token_bucket())
        .build()
        .unwrap();
    let update = async {
        sleep(secs(1)).await;
        policy
            .clone()
            .update(&policy.settings().max_attempts(4))
            .unwrap();
    };
    let (failed, ()) = tokio::join!(via.failing(&policy, none(), Verdict::transient()), update);
    assert_eq!(failed, (4, AttemptsExhausted));
    assert_eq!(policy.snapshot().budget.tokens, Some(485.0));
}

async fn a_dropped_call_leaks_nothing(via: Via) {
    let settings = quick(5)
        .base(secs(2))
        .budget(Budget::concurrency(stormbreak::Share::percent(20.0), 3));
    // Dropped during the first attempt, the backoff and the retry.
    for (hangs_at, after, held) in [(1, 1, (1, 0)), (2, 1, (0, 1)), (2, 3, (1, 1))] {
        let policy = settings.build().unwrap();
        let journal = Journal::of(&policy);
        let script = move |number| (number < hangs_at).then(Verdict::transient);
        let mut call = Box::pin(via.call(&policy, none(), script));
        timeout(secs(after), &mut call).await.unwrap_err();
        assert_eq!(permits(&policy), held);
        drop(call);
        let events = journal.events();
        sleep(secs(60)).await;
        assert_eq!((permits(&policy), journal.events()), ((0, 0), events));
    }
}

fn panics_on_retry(number: u32) -> Verdict {
    assert_eq!(number, 1, "the operation panics on purpose");
    Verdict::transient()
}

async fn a_panic_leaks_nothing(via: Via) {
    let settings = quick(3).mode(Mode::IstioBudget).gate(Gate::adaptive());
    let policy = settings.build().unwrap();
    let call = via.call(&policy, none(), |number| Some(panics_on_retry(number)));
    assert!(AssertUnwindSafe(call).catch_unwind().await.is_err());
    assert_eq!(permits(&policy), (0, 0));
    assert_eq!(policy.snapshot().gate.in_flight, 0);
    assert_eq!(
        via.failing(&policy, none(), Verdict::transient()).await,
        (3, AttemptsExhausted)
    );
}

#[tokio::test(start_paused = true)]
async fn an_ok_that_is_judged_a_failure_is_retried_and_then_returned() {
    let mut polls = 0;
    let operation = || {
        polls += 1;
        ready(Ok::<_, Failure>(polls))
    };
    let policy = Policy::default();
    assert_eq!(
        policy
            .retry(operation)
            .classify(|_| Verdict::transient())
            .await
            .unwrap(),
        3
    );
}

#[tokio::test(start_paused = true)]
async fn the_futures_are_send_and_sync_whatever_the_value() {
    fn shared<F: Send + Sync>(future: F) -> F {
        future
    }
    // The future holds no value between polls, so one that is neither does not count.
    let operation = || std::future::poll_fn(|_| Poll::Ready(Ok::<_, Failure>(Rc::new(7))));
    let policy = Policy::default();
    assert_eq!(*shared(policy.retry(operation)).await.unwrap(), 7);
    let mut service = RetryLayer::new(policy).layer(service_fn(|()| operation()));
    let call = service.ready().await.unwrap().call(());
    assert_eq!(*shared(call).await.unwrap(), 7);
}
