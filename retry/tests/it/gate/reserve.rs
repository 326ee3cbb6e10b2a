//! Retries that the adaptive gate's reserve cannot pay for yet.

use http::{Request, Response};
use http_body_util::BodyExt;
use stormbreak::http::Retry;
use stormbreak::{Budget, StopReason};
use tower::{Layer, ServiceExt, service_fn};

use super::*;

fn patient() -> Settings {
    Settings::new()
        .mode(Mode::Adaptive)
        .max_attempts(3)
        .cap(ms(200))
}

/// Empties the reserve with retries that end as `retry` does, or never. The gate sees no outage.
async fn drain(policy: &Policy, retry: Option<Verdict>) {
    for seed in 0..150 {
        let attempts = AtomicU32::new(0);
        start(policy, Overrides::new().seed(seed), move || {
            let is_first = attempts.fetch_add(1, Relaxed) == 0;
            match is_first.then_some(Verdict::transient()).or(retry) {
                Some(verdict) => after(ms(5), verdict),
                None => after(secs(86_400), Verdict::transient()),
            }
        });
        sleep(secs(1)).await;
        let succeed = || after(ms(5), Verdict::success());
        start(policy, Overrides::new(), succeed)
            .await
            .unwrap()
            .unwrap();
    }
    // Those successes have earned a little.
    failing(policy).await.unwrap().unwrap_err();
}

fn failing(policy: &Policy) -> JoinHandle<Ended> {
    start(policy, Overrides::new().seed(1), || {
        after(ms(5), Verdict::transient())
    })
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_never_paid_for_ends_as_soon_as_its_rounds_would_have() {
    let policy = patient().build().unwrap();
    drain(&policy, None).await;
    let refused = policy.snapshot().budget.refused;
    let (ended, took) = timed(failing(&policy)).await;
    let error = ended.unwrap().unwrap_err();
    assert_eq!(
        (error.reason(), error.attempts()),
        (StopReason::BudgetExhausted, 1)
    );
    assert!(ms(5) < took && took <= ms(5 + 2 * 201), "{took:?}");
    assert_eq!(error.into_last_error(), Some(Verdict::transient()));
    assert_eq!(policy.snapshot().budget.refused, refused + 1);
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_sent_once_successes_have_paid_for_it() {
    let policy = patient().build().unwrap();
    drain(&policy, None).await;
    let host = Arc::<Host>::default();
    let waiting = host.call(&policy, Overrides::new().seed(1));
    sleep(ms(6)).await;
    host.up.store(true, Relaxed);
    assert_eq!(successes(&finish(host.calls(&policy, 10)).await), 10);
    waiting.await.unwrap().unwrap();
    assert_eq!(host.requests.load(Relaxed), 12);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waited_in_vain_ends_with_its_response() {
    let policy = patient().build().unwrap();
    drain(&policy, None).await;
    let unavailable = service_fn(async |_| Response::builder().status(503).body("busy".to_owned()));
    let client = Retry::new(policy).layer(unavailable);
    let (response, took) = timed(client.oneshot(Request::new(String::new()))).await;
    let (head, body) = response.unwrap().into_parts();
    assert_eq!(head.status, 503);
    assert_eq!(body.collect().await.unwrap().to_bytes(), "busy");
    assert!(took > Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn where_retries_have_been_failing_it_refuses_at_once() {
    let policy = patient().build().unwrap();
    drain(&policy, Some(Verdict::transient())).await;
    let (ended, took) = timed(failing(&policy)).await;
    let reason = ended.unwrap().unwrap_err().reason();
    assert_eq!((reason, took), (StopReason::BudgetExhausted, ms(5)));
}

#[tokio::test(start_paused = true)]
async fn a_budget_of_the_users_own_still_refuses_at_once() {
    let penniless = patient().budget(Budget::token_bucket_with_capacity(0.0));
    let (ended, took) = timed(failing(&penniless.build().unwrap())).await;
    let reason = ended.unwrap().unwrap_err().reason();
    assert_eq!((reason, took), (StopReason::BudgetExhausted, ms(5)));
}

#[tokio::test(start_paused = true)]
async fn a_value_that_was_judged_a_failure_comes_back_at_once_and_delays_no_other_call() {
    let policy = patient().build().unwrap();
    drain(&policy, None).await;
    let answer = |status: u16| {
        let call = policy.retry(move || async move { Ok::<_, ()>(status) });
        timed(call.classify(|result| match result {
            Ok(200) => Verdict::success(),
            _ => Verdict::transient(),
        }))
    };
    for status in [503, 200] {
        let (ended, took) = answer(status).await;
        assert_eq!((ended.ok(), took), (Some(status), Duration::ZERO));
    }
}
