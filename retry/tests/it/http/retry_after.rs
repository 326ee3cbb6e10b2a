use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use stormbreak::{Settings, StopReason};

use super::client::Via;
use super::server::{Reply, Server, status};
use crate::{Journal, ms, quick, secs, until};

through_each_adapter!(
    callers_are_spread_upward_and_never_early,
    each_date_form_is_read_against_the_servers_clock,
    a_date_alone_is_read_against_our_clock_in_utc,
    zero_or_the_past_leaves_the_backoff_growing,
    a_fraction_is_honoured_and_nonsense_is_ignored,
    too_long_a_wait_returns_the_response_at_once,
    milliseconds_come_before_seconds,
    a_spent_rate_limit_is_waited_out,
    a_rate_limit_that_is_not_spent_or_makes_no_sense_is_ignored,
);

fn throttle(retry_after: &str) -> Reply {
    status(429).header("retry-after", retry_after)
}

/// The wait that `reply` leads to. The call is dropped rather than waited for.
async fn first_wait(via: Via, reply: Reply) -> Duration {
    let server = Server::start([reply]);
    let policy = quick(2).max_retry_after(secs(3600)).build().unwrap();
    let (journal, client, url) = (Journal::of(&policy), via.with(policy), server.url());
    tokio::select! {
        _ = client.get(&url) => {}
        () = until(|| !journal.waits().is_empty()) => {}
    }
    journal.waits()[0]
}

async fn callers_are_spread_upward_and_never_early(via: Via) {
    let server = Server::answering(|_, seen| match &*seen.headers["x-attempt"] {
        "1" => throttle("2"),
        _ => status(200),
    });
    let policy = quick(2).build().unwrap();
    let journal = Journal::of(&policy);
    let retry = stormbreak::http::Retry::new(policy);
    let client = via.with(retry.attempt_header("x-attempt".parse().unwrap()));
    let urls: Vec<_> = (0..40).map(|n| format!("{}{n}", server.url())).collect();

    for answer in join_all(urls.iter().map(|url| client.get(url))).await {
        assert_eq!(answer.summary(), (Some(200), 2, None));
    }
    let seen = server.seen();
    for retry in seen.iter().filter(|seen| seen.headers["x-attempt"] == "2") {
        let first = seen.iter().find(|seen| seen.line == retry.line).unwrap();
        assert!(retry.at - first.at >= secs(2));
    }
    let mut waits = journal.waits();
    waits.sort();
    assert!(waits[0] >= secs(2) && waits[39] <= ms(2500), "{waits:?}");
    assert!(waits[39] - waits[0] > ms(200), "{waits:?}");
}

async fn each_date_form_is_read_against_the_servers_clock(via: Via) {
    for date in [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
    ] {
        let reply = throttle(date).header("date", "Sun, 06 Nov 1994 08:49:17 GMT");
        let wait = first_wait(via, reply).await;
        assert!((secs(20)..=secs(25)).contains(&wait), "{date}: {wait:?}");
    }
}

/// Any local zone would put this at least 15 minutes out.
async fn a_date_alone_is_read_against_our_clock_in_utc(via: Via) {
    let date = httpdate::fmt_http_date(SystemTime::now() + secs(400));
    let wait = first_wait(via, throttle(&date)).await;
    assert!((secs(300)..=secs(500)).contains(&wait), "{wait:?}");
}

async fn zero_or_the_past_leaves_the_backoff_growing(via: Via) {
    for value in ["0", "Sun, 06 Nov 1994 08:49:37 GMT"] {
        let server = Server::start([throttle(value)]);
        let policy = quick(4).build().unwrap();
        let journal = Journal::of(&policy);
        via.with(policy).get(&server.url()).await;
        assert_eq!(journal.waits(), [ms(1), ms(2), ms(4)], "{value}");
    }
}

async fn a_fraction_is_honoured_and_nonsense_is_ignored(via: Via) {
    let wait = first_wait(via, throttle("0.503")).await;
    assert!((ms(503)..ms(630)).contains(&wait), "{wait:?}");
    for nonsense in ["-1", "inf", "soon"] {
        assert_eq!(
            first_wait(via, throttle(nonsense)).await,
            ms(1),
            "{nonsense}"
        );
    }
}

async fn too_long_a_wait_returns_the_response_at_once(via: Via) {
    let unlimited = Settings::new().max_retry_after(Duration::MAX);
    for (settings, value) in [
        (Settings::new().deadline(secs(50)), "55".to_owned()),
        (Settings::new().max_retry_after(secs(5)), "6".to_owned()),
        (Settings::new(), "9".repeat(30)),
        (unlimited, "9".repeat(30)),
    ] {
        let server = Server::start([throttle(&value).body("later")]);
        let answer = via.client(settings).get(&server.url()).await;
        assert_eq!(
            answer.summary(),
            (Some(429), 1, Some(StopReason::RetryAfterTooLong))
        );
        assert_eq!(answer.text().await.unwrap(), "later");
    }
}

/// A 429 with these header lines, sent at 1,700,000,000 by the server's clock.
fn limited(lines: &str) -> Reply {
    let reply = status(429).header("date", "Tue, 14 Nov 2023 22:13:20 GMT");
    let fields = lines.lines().map(|line| line.split_once(": ").unwrap());
    fields.fold(reply, |reply, (name, value)| reply.header(name, value))
}

async fn assert_waits(via: Via, lines: &str, asked: Duration) {
    let wait = first_wait(via, limited(lines)).await;
    let spread = asked..=asked + asked / 4;
    assert!(spread.contains(&wait), "{lines}: {wait:?}");
}

async fn milliseconds_come_before_seconds(via: Via) {
    for lines in [
        "retry-after-ms: 1500",
        "retry-after-ms: 1500.0\nretry-after: 9",
        "x-ms-retry-after-ms: 1500",
        "retry-after-ms: soon\nretry-after: 1.5",
        "retry-after: 1.5\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 60",
    ] {
        assert_waits(via, lines, ms(1500)).await;
    }
}

async fn a_spent_rate_limit_is_waited_out(via: Via) {
    for reset in [
        "1700000090",
        "1700000090.000",
        "1700000090000",
        "90",
        "1m30s",
        "2023-11-14T22:14:50Z",
        "Tue, 14 Nov 2023 22:14:50 GMT",
    ] {
        let lines = format!("x-ratelimit-remaining: 0\nx-ratelimit-reset: {reset}");
        assert_waits(via, &lines, secs(90)).await;
    }
    for lines in [
        "RateLimit-Remaining: 0\nRateLimit-Reset: 90",
        "x-rate-limit-remaining: 0.0\nx-rate-limit-reset: 1700000090",
        "acme-ratelimit-tokens-remaining: 0\nacme-ratelimit-tokens-reset: 90",
        r#"RateLimit: "burst";r=0;t=90, "daily";r=7;t=900"#,
        "x-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 20ms\n\
         x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 90s\n\
         x-ratelimit-remaining-images: 3\nx-ratelimit-reset-images: 15m",
    ] {
        assert_waits(via, lines, secs(90)).await;
    }
}

async fn a_rate_limit_that_is_not_spent_or_makes_no_sense_is_ignored(via: Via) {
    for (remaining, reset) in [
        ("1", "1700000090"),
        ("", "90"),
        ("0", "1699999999"),
        ("0", "-5"),
        ("0", "soon"),
        ("0", "18446744073709551615s1000ms"),
    ] {
        let lines = format!("x-ratelimit-remaining: {remaining}\nx-ratelimit-reset: {reset}");
        assert_eq!(first_wait(via, limited(&lines)).await, ms(1), "{lines}");
    }
}
