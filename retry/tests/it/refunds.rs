//! A retry that was paid for and never sent costs nothing.

use futures_util::future::join_all;
use stormbreak::StopReason::{AttemptsExhausted, CircuitOpen, Shed};
use stormbreak::{Budget, Gate, Mode, Overrides, Policy, Settings, Share};
use tokio::time::{sleep, timeout};

use crate::http::client::Via;
use crate::http::server::{Server, status};
use crate::{Journal, ms, quick, secs, until};

fn budgets() -> [(Settings, f64); 2] {
    let slow = |budget| quick(3).base(ms(100)).budget(budget);
    [
        (slow(Budget::token_bucket()), 500.0),
        (slow(Budget::ratio(Share::percent(0.0))), 100.0),
    ]
}

async fn fail() -> Result<(), ()> {
    Err(())
}

fn tokens(policy: &Policy) -> f64 {
    policy.snapshot().budget.tokens.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_in_its_wait() {
    for (settings, full) in budgets() {
        let policy = settings.build().unwrap();
        let mut call = Box::pin(policy.retry(fail));
        timeout(ms(50), &mut call).await.unwrap_err();
        let cost = full - tokens(&policy);
        assert!(cost > 0.0);
        timeout(ms(100), &mut call).await.unwrap_err();
        drop(call);
        assert_eq!(
            tokens(&policy),
            full - cost,
            "the retry that was sent stays paid"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_the_gate_sheds_or_refuses() {
    for (settings, full) in budgets() {
        let policy = settings.clone().gate(Gate::limit(1)).build().unwrap();
        let hurried = policy.retry(fail).with(Overrides::new().deadline(secs(1)));
        let hog = policy.retry(|| async {
            sleep(secs(2)).await;
            Ok::<_, ()>(())
        });
        let (hurried, _) = tokio::join!(hurried, hog);
        assert_eq!(
            (hurried.unwrap_err().reason(), tokens(&policy)),
            (Shed, full)
        );

        let policy = settings.gate(Gate::breaker().min_calls(1)).build().unwrap();
        let reason = policy.retry(fail).await.unwrap_err().reason();
        assert_eq!((reason, tokens(&policy)), (CircuitOpen, full));
    }
}

#[tokio::test(start_paused = true)]
async fn a_ratio_budget_gets_nothing_back_once_the_spending_has_expired() {
    let budget = Budget::ratio(Share::percent(0.0)).ttl(secs(1));
    let policy = quick(2).base(secs(5)).budget(budget).build().unwrap();
    let mut call = Box::pin(policy.retry(fail));
    timeout(secs(3), &mut call).await.unwrap_err();
    policy.retry(|| async { Ok::<_, ()>(()) }).await.unwrap();
    drop(call);
    assert_eq!(tokens(&policy), 10.0);
}

#[tokio::test(start_paused = true)]
async fn the_adaptive_gates_reserve() {
    let settings = Settings::new()
        .mode(Mode::Adaptive)
        .backoff(stormbreak::BackoffKind::Exponential);
    let policy = settings.build().unwrap();
    for _ in 0..300 {
        timeout(ms(1), policy.retry(fail)).await.unwrap_err();
        policy.retry(|| async { Ok::<_, ()>(()) }).await.unwrap();
    }
    for ended in join_all([policy.retry(fail), policy.retry(fail)]).await {
        assert_eq!(ended.unwrap_err().reason(), AttemptsExhausted);
    }
}

#[tokio::test]
async fn an_http_request_that_is_dropped_in_its_wait() {
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::start([status(503).header("retry-after", "50")]);
        let (policy, url) = (Policy::default(), server.url());
        let (client, journal) = (via.with(policy.clone()), Journal::of(&policy));
        let tokens = || {
            policy
                .snapshot()
                .destinations
                .into_values()
                .next()?
                .budget
                .tokens
        };
        tokio::select! {
            answer = client.get(&url) => panic!("{answer:?}"),
            () = until(|| !journal.waits().is_empty() && tokens() == Some(495.0)) => {}
        }
        assert_eq!(tokens(), Some(500.0));
    }
}
