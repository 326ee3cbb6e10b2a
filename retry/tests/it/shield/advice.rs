//! What a failure says of retrying, and what callers make of it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use axum::response::AppendHeaders;
use http::StatusCode;
use stormbreak::tonic::GrpcLayer;
use stormbreak::{Overrides, Policy, StopReason, Verdict};
use tonic::Status;
use tower::{Layer, ServiceExt};

use super::*;
use crate::grpc::{channel, hello, say};
use crate::http::client::Via;
use crate::{quick, secs};

const WORDS: [&str; 5] = [
    "x-should-retry",
    "retry-after",
    "retry-after-ms",
    "stormbreak-overloaded-ms",
    "x-envoy-ratelimited",
];

fn words(response: &reqwest::Response) -> Vec<&'static str> {
    let is_said = |name: &&str| response.headers().contains_key(*name);
    WORDS.into_iter().filter(is_said).collect()
}

async fn fail(verdict: Verdict) {
    let policy = quick(3).deadline(secs(60)).build().unwrap();
    let call = policy.retry(async || Err::<(), ()>(()));
    call.classify(|_| verdict).await.unwrap_err();
}

fn for_good() -> Verdict {
    Verdict::transient().not_repeatable()
}

fn for_now() -> Verdict {
    Verdict::throttled().retry_after(secs(3600))
}

/// The answer of a handler whose call ends with `verdict`.
async fn answer(
    shield: Shield,
    verdict: Verdict,
    status: u16,
    own: Headers<'static>,
    request: Headers<'_>,
) -> reqwest::Response {
    let url = axum_server(shield, move || async move {
        fail(verdict).await;
        (
            StatusCode::from_u16(status).unwrap(),
            AppendHeaders(own.to_vec()),
        )
    });
    get(&url, request).await
}

#[tokio::test]
async fn a_service_that_has_given_up_says_so() {
    let shield = Shield::new();
    let never = answer(shield.clone(), for_good(), 503, &[], &[]).await;
    assert_eq!(words(&never), WORDS[..1]);
    assert_eq!(never.headers()["x-should-retry"], "false");
    assert_eq!(shield.snapshot().retries_forbidden, 1);
    let later = answer(shield, for_now(), 503, &[], &[]).await;
    assert_eq!(words(&later), WORDS[1..4]);
    assert_eq!(later.headers()["retry-after"], "1");
}

#[tokio::test]
async fn a_retry_in_anyones_words_is_not_asked_to_come_back() {
    for (header, is_retry) in [
        (("stormbreak-retry", "1"), true),
        (("grpc-previous-rpc-attempts", "1"), true),
        (("x-envoy-attempt-count", "2"), true),
        (("x-envoy-attempt-count", "1"), false),
        (("stormbreak-retry", "yes"), false),
    ] {
        for trusts in [true, false] {
            let shield = Shield::new().trust_headers(trusts);
            let said = words(&answer(shield, for_now(), 503, &[], &[header]).await);
            assert_eq!(said == WORDS[..1], is_retry && trusts, "{header:?}");
        }
    }
}

#[tokio::test]
async fn nothing_is_said_of_a_success_a_callers_mistake_or_under_a_shield_that_only_watches() {
    for (shield, verdict, status) in [
        (Shield::new(), for_good(), 200),
        (Shield::new(), for_good(), 404),
        (Shield::new(), Verdict::permanent(), 500),
        (Shield::new().enforce(false), for_good(), 503),
    ] {
        let response = answer(shield.tell_envoy(true), verdict, status, &[], &[]).await;
        assert_eq!(
            (response.status().as_u16(), words(&response)),
            (status, vec![])
        );
    }
}

#[tokio::test]
async fn envoy_is_told_by_choice_and_a_stranger_hears_no_header_of_ours() {
    let envoy = answer(Shield::new().tell_envoy(true), for_now(), 503, &[], &[]).await;
    assert_eq!(words(&envoy), WORDS[1..]);
    let passed_on = &[("stormbreak-overloaded-ms", "250")];
    let edge = answer(
        Shield::new().trust_headers(false),
        for_now(),
        503,
        passed_on,
        &[],
    )
    .await;
    assert_eq!(words(&edge), WORDS[1..3]);
}

#[tokio::test]
async fn a_handlers_own_words_stand_but_its_wait_does_not_allow_a_retry() {
    let (wait, again) = (&[("retry-after", "7")], &[("x-should-retry", "true")]);
    let later = answer(Shield::new(), for_now(), 503, wait, &[]).await;
    assert_eq!(words(&later), ["retry-after"]);
    assert_eq!(later.headers()["retry-after"], "7");
    let allowed = answer(Shield::new(), for_good(), 503, again, &[]).await;
    assert_eq!(allowed.headers()["x-should-retry"], "true");
    let never = answer(Shield::new(), for_good(), 503, wait, &[]).await;
    assert_eq!(never.headers()["x-should-retry"], "false");
}

#[tokio::test]
async fn grpc_says_it_in_pushback_even_over_one_that_was_passed_on() {
    const PUSHBACK: &str = "grpc-retry-pushback-ms";
    for (verdict, passed_on, forbids) in [
        (for_good(), false, true),
        (for_good(), true, true),
        (for_now(), false, false),
    ] {
        let url = tonic_server(Shield::new(), move || async move {
            fail(verdict).await;
            let mut status = Status::unavailable("the next service is down");
            if passed_on {
                status.metadata_mut().insert(PUSHBACK, 5.into());
            }
            Err(status)
        });
        let policy = quick(if forbids { 3 } else { 1 }).build().unwrap();
        let client = GrpcLayer::new(policy).layer(channel(&url));
        let status = say(client, hello(Overrides::new())).await.unwrap_err();
        let pushback = status.metadata().get(PUSHBACK).unwrap().to_str().unwrap();
        assert_eq!(
            pushback.parse::<i32>().unwrap().signum(),
            if forbids { -1 } else { 1 }
        );
        assert_eq!(stormbreak::Error::find(&status).unwrap().attempts(), 1);
    }
}

/// Sends calls through two services to a third, with three attempts on each hop. Gives how many
/// succeeded, and the requests that the third got.
async fn chain(shielded: [bool; 2], calls: u32, fails: fn(u32) -> bool) -> (u32, u32) {
    let requests = Arc::new(AtomicU32::new(0));
    let count = Arc::clone(&requests);
    let mut url = axum_server(Shield::new(), move || async move {
        match fails(count.fetch_add(1, Relaxed)) {
            true => StatusCode::SERVICE_UNAVAILABLE,
            false => StatusCode::OK,
        }
    });
    let status_of = |answer: crate::http::client::Answer| answer.result.unwrap().status();
    for is_shielded in shielded {
        let client = Via::Tower.with(cooperating(quick(3)));
        url = axum_server(Shield::new().enforce(is_shielded), move || async move {
            status_of(client.get(&url).await)
        });
    }
    let client = Via::Reqwest.with(cooperating(quick(3)));
    let mut successes = 0;
    for _ in 0..calls {
        successes += u32::from(status_of(client.get(&url).await).is_success());
    }
    (successes, requests.load(Relaxed))
}

#[tokio::test]
async fn three_layers_do_not_multiply_and_some_shields_are_no_worse_than_none() {
    const CALLS: u32 = 20;
    let load = async |shielded| chain(shielded, CALLS, |_| true).await.1;
    assert_eq!(chain([false; 2], 1, |_| true).await.1, 27);
    // Only the last hop retries.
    assert_eq!(load([true; 2]).await, 3 * CALLS);
    for some in [[true, false], [false, true]] {
        let load = load(some).await;
        assert!(load < 27 * CALLS, "{some:?}: {load}");
    }
}

#[tokio::test]
async fn chance_failures_are_still_retried_until_they_succeed() {
    // Now and then four in a row, which is more than one hop's attempts.
    for shielded in [[true, true], [true, false], [false, true]] {
        let (successes, _) = chain(shielded, 40, |request| request % 12 >= 8).await;
        assert_eq!(successes, 40, "{shielded:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_successes_keeps_earning_retries_for_chance_failures() {
    let service = Shield::new().layer(service_fn(async |request: http::Request<u16>| {
        if *request.body() == 503 {
            fail(for_now()).await;
        }
        http::Response::builder().status(*request.body()).body(())
    }));
    // Successes take a shorter path once the flood is under way.
    for status in [[200; 1000].to_vec(), [200, 503].repeat(100)].concat() {
        let retry = http::Request::get("/").header("stormbreak-retry", 1);
        let answer = service.clone().oneshot(retry.body(status).unwrap()).await;
        assert!(!answer.unwrap().headers().contains_key("x-should-retry"));
    }
}

#[tokio::test]
async fn a_call_made_for_a_retry_says_that_it_is_one() {
    let last = axum_server(Shield::new(), async |headers: http::HeaderMap| {
        headers.contains_key("stormbreak-retry").to_string()
    });
    let client = Via::Reqwest.with(Retry::new(Policy::default()).cooperate(true));
    let first = axum_server(Shield::new(), move || async move {
        client.get(&last).await.text().await.unwrap()
    });
    for (headers, expected) in [(&[("stormbreak-retry", "1")][..], "true"), (&[], "false")] {
        assert_eq!(get(&first, headers).await.text().await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_the_deadline_cut_off_is_not_to_be_repeated_even_through_two_shields() {
    let policy = quick(3).build().unwrap();
    let handler = service_fn(async |_| {
        let write = policy.retry(std::future::pending::<Result<(), ()>>);
        let stopped = write.with(Overrides::new().idempotent(false)).await;
        assert_eq!(stopped.unwrap_err().reason(), StopReason::Deadline);
        http::Response::builder().status(504).body(())
    });
    let service = Shield::new().layer(Shield::new().enforce(false).layer(handler));
    let request = http::Request::get("/").header(TIME_LEFT, 1000).body(());
    let answer = service.oneshot(request.unwrap()).await.unwrap();
    assert_eq!(answer.headers()["x-should-retry"], "false");
}

#[tokio::test(start_paused = true)]
async fn a_classifiers_wait_holds_over_a_shields_advice() {
    let refuses = service_fn(|_| async {
        let refusal = http::Response::builder().status(503);
        let refusal = refusal.header(WORDS[3], 250).body(String::new());
        Ok::<_, Infallible>(refusal.unwrap())
    });
    let retry = Retry::new(quick(2).build().unwrap());
    let retry = retry.classify(|_| Some(Verdict::throttled().retry_after(secs(30))));
    let began = tokio::time::Instant::now();
    let answer = retry
        .layer(refuses)
        .oneshot(http::Request::new(String::new()))
        .await;
    assert_eq!(answer.unwrap().status(), 503);
    assert!(began.elapsed() >= secs(30));
}

#[tokio::test]
async fn the_edge_passes_no_claim_of_a_strangers_on() {
    let url = axum_server(
        Shield::new().trust_headers(false),
        async |headers: http::HeaderMap| {
            let is_claim = |name: &&http::HeaderName| name.as_str().contains('-');
            format!("{:?}", headers.keys().filter(is_claim).collect::<Vec<_>>())
        },
    );
    let claims = [
        TIME_LEFT,
        "stormbreak-retry",
        "grpc-timeout",
        "grpc-previous-rpc-attempts",
        "x-envoy-expected-rq-timeout-ms",
        "x-envoy-attempt-count",
        "x-request-id",
    ];
    let seen = get(&url, &claims.map(|name| (name, "9")))
        .await
        .text()
        .await;
    assert_eq!(seen.unwrap(), r#"["x-request-id"]"#);
}
