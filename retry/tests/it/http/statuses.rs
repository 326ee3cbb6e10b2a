//! Statuses whose meaning depends on their headers, or on what came before.

use http::{Method, StatusCode};
use stormbreak::StopReason::{NotRepeatable, NotRetryable, RetryAfterTooLong};
use stormbreak::http::Retry;
use stormbreak::{StopReason, Verdict};

use super::client::Via;
use super::server::{Reply, Server, status};
use crate::{ms, quick, secs};

through_each_adapter!(
    a_status_that_invites_another_try_is_retried,
    a_413_is_final_unless_it_says_when_to_return,
    a_403_is_a_rate_limit_only_on_request_and_with_a_wait,
    the_server_can_forbid_or_invite_a_retry,
    a_conflict_with_our_own_attempt_is_retried,
    a_conflict_after_a_timeout_is_retried,
    any_other_conflict_is_final,
);

type Summary = (Option<u16>, u32, Option<StopReason>);

const RETRIED: Summary = (Some(200), 2, None);

fn retry() -> Retry {
    Retry::new(quick(5).max_retry_after(secs(60)).build().unwrap())
}

async fn get(via: Via, retry: Retry, first: Reply) -> Summary {
    let server = Server::start([first, status(200)]);
    via.with(retry).get(&server.url()).await.summary()
}

fn spent(code: u16, reset: &str) -> Reply {
    let reply = status(code).header("x-ratelimit-remaining", "0");
    reply.header("x-ratelimit-reset", reset)
}

async fn a_status_that_invites_another_try_is_retried(via: Via) {
    for reply in [
        status(408),
        status(425),
        status(529),
        status(413).header("retry-after", "0"),
        status(413).header("retry-after", "0.002"),
    ] {
        assert_eq!(get(via, retry(), reply.clone()).await, RETRIED, "{reply:?}");
    }
}

async fn a_413_is_final_unless_it_says_when_to_return(via: Via) {
    let nonsense = status(413).header("retry-after", "never");
    for reply in [status(413), nonsense, spent(413, "1")] {
        let summary = get(via, retry(), reply).await;
        assert_eq!(summary, (Some(413), 1, Some(NotRetryable)));
    }
}

async fn a_403_is_a_rate_limit_only_on_request_and_with_a_wait(via: Via) {
    let opted_in = || retry().rate_limit_status(StatusCode::FORBIDDEN);
    let forbidden = (Some(403), 1, Some(NotRetryable));
    let later = |wait| status(403).header("retry-after", wait);
    for reply in [later("0.002"), spent(403, "1700000000")] {
        assert_eq!(get(via, retry(), reply.clone()).await, forbidden);
        assert_eq!(get(via, opted_in(), reply).await, RETRIED);
    }
    for reply in [later("61"), spent(403, "99999999999")] {
        let summary = get(via, opted_in(), reply).await;
        assert_eq!(summary, (Some(403), 1, Some(RetryAfterTooLong)));
    }
    assert_eq!(get(via, opted_in(), status(403)).await, forbidden);
}

async fn the_server_can_forbid_or_invite_a_retry(via: Via) {
    for name in ["x-should-retry", "Stripe-Should-Retry"] {
        for code in [429, 503] {
            let no = status(code).header(name, "false");
            let summary = get(via, retry(), no.header("retry-after", "1")).await;
            assert_eq!(summary, (Some(code), 1, Some(NotRepeatable)));
        }
        let yes = |code| status(code).header(name, "true");
        assert_eq!(get(via, retry(), yes(409)).await, RETRIED);
        assert_eq!(get(via, retry(), yes(201)).await, (Some(201), 1, None));
    }
    let insistent = retry().classify(|reply| (reply.status()? == 503).then(Verdict::transient));
    let no = status(503).header("x-should-retry", "false");
    assert_eq!(get(via, insistent, no).await, RETRIED);
}

async fn post_with_key(via: Via, retry: Retry, server: &Server) -> Summary {
    let post = via.with(retry).request(Method::POST, &server.url());
    post.header("idempotency-key", "k").send().await.summary()
}

async fn a_conflict_with_our_own_attempt_is_retried(via: Via) {
    for first in [Reply::Reset, status(502), status(504)] {
        let server = Server::start([first, status(409), status(429), status(409), status(201)]);
        let summary = post_with_key(via, retry(), &server).await;
        assert_eq!(summary, (Some(201), 5, None));
    }
}

async fn a_conflict_after_a_timeout_is_retried(via: Via) {
    let server = Server::start([Reply::Silence, status(409), status(201)]);
    // A slow machine may time out more attempts than the first.
    let policy = quick(50).cap(ms(1)).attempt_timeout(ms(200));
    let retry = Retry::new(policy.build().unwrap());
    let (status, _, stop) = post_with_key(via, retry, &server).await;
    assert_eq!((status, stop), (Some(201), None));
}

async fn any_other_conflict_is_final(via: Via) {
    for before in [vec![], vec![429], vec![529, 500]] {
        let replies: Vec<_> = before.iter().chain(&[409]).map(|&c| status(c)).collect();
        let attempts = replies.len() as u32;
        let summary = post_with_key(via, retry(), &Server::start(replies)).await;
        assert_eq!(summary, (Some(409), attempts, Some(NotRetryable)));
    }
    let server = Server::start([Reply::Reset, status(409)]);
    let keyless = via.with(retry()).request(Method::PUT, &server.url());
    let summary = keyless.send().await.summary();
    assert_eq!(summary, (Some(409), 2, Some(NotRetryable)));
}
