//! Attempts, deadlines and budgets, as an HTTP client meets them.

use http::Method;
use stormbreak::StopReason::{AttemptsExhausted, BudgetExhausted, Deadline};
use stormbreak::http::Retry;
use stormbreak::{Budget, BudgetSnapshot, Mode, Overrides, Policy, Share};

use super::client::Via;
use super::server::{Reply, Server, status};
use crate::{Journal, ms, quick, secs, until};

through_each_adapter!(
    a_wait_past_the_deadline_returns_the_response,
    an_attempt_is_cut_off_at_the_deadline,
    stacked_adapters_do_not_multiply,
    requests_with_their_own_limits_share_one_budget,
    a_dead_host_does_not_spend_anothers_budget,
    hosts_can_share_the_policys_own_budget,
    an_update_reaches_known_hosts_and_keeps_their_state,
    a_dropped_call_sends_nothing_more_and_leaks_nothing,
    clones_of_a_client_do_not_wait_in_step,
);

fn budget_of(policy: &Policy, server: &Server) -> BudgetSnapshot {
    let host = server.url().replace("http://", "").replace('/', "");
    policy.snapshot().destinations[&host].budget.clone()
}

async fn a_wait_past_the_deadline_returns_the_response(via: Via) {
    let server = Server::start([status(503).body("down")]);
    let settings = quick(9).factor(1000.0).base(ms(100)).cap(secs(100));
    let answer = via
        .client(settings.deadline(secs(90)))
        .get(&server.url())
        .await;
    assert_eq!(answer.summary(), (Some(503), 2, Some(Deadline)));
    assert_eq!(answer.text().await.unwrap(), "down");
}

async fn an_attempt_is_cut_off_at_the_deadline(via: Via) {
    let server = Server::start([Reply::Silence]);
    let answer = via
        .client(quick(9).deadline(ms(200)))
        .get(&server.url())
        .await;
    assert_eq!(answer.summary(), (None, 1, Some(Deadline)));
    assert!(answer.timed_out);
}

async fn stacked_adapters_do_not_multiply(via: Via) {
    let retry = || Retry::new(quick(4).build().unwrap());
    let client = via.stacked(retry(), Some(retry()), false);
    for (reply, status) in [(status(503), Some(503)), (Reply::Reset, None)] {
        let server = Server::start([reply]);
        let put = client.request(Method::PUT, &server.url()).body("x");
        assert_eq!(
            put.send().await.summary(),
            (status, 4, Some(AttemptsExhausted))
        );
        assert_eq!(server.requests(), 4);
    }
}

async fn requests_with_their_own_limits_share_one_budget(via: Via) {
    let server = Server::start([status(503)]);
    let policy = quick(3).budget(Budget::token_bucket()).build().unwrap();
    let client = via.with(policy.clone());
    for (attempts, total) in [(4, 4), (2, 6)] {
        let get = client.request(Method::GET, &server.url());
        get.with(Overrides::new().max_attempts(attempts))
            .send()
            .await;
        assert_eq!(server.requests(), total);
    }
    assert_eq!(budget_of(&policy, &server).tokens, Some(500.0 - 4.0 * 5.0));
}

/// What a flaky host's call comes to, once a dead host has drained its budget.
async fn after_a_dead_neighbour(via: Via, per_destination: bool) -> (Option<u16>, Policy) {
    let (dead, flaky) = (
        Server::start([status(503)]),
        Server::start([status(503), status(200)]),
    );
    let policy = quick(9).budget(Budget::grpc_throttle()).build().unwrap();
    let client = via.with(Retry::new(policy.clone()).per_destination(per_destination));
    let drained = client.get(&dead.url()).await;
    assert_eq!(drained.summary(), (Some(503), 5, Some(BudgetExhausted)));
    (client.get(&flaky.url()).await.summary().0, policy)
}

async fn a_dead_host_does_not_spend_anothers_budget(via: Via) {
    let (status, policy) = after_a_dead_neighbour(via, true).await;
    assert_eq!(status, Some(200));
    assert_eq!(policy.snapshot().destinations.len(), 2);
}

async fn hosts_can_share_the_policys_own_budget(via: Via) {
    let (status, policy) = after_a_dead_neighbour(via, false).await;
    assert_eq!(status, Some(503));
    assert_eq!(policy.snapshot().budget.refused, 2);
    assert!(policy.snapshot().destinations.is_empty());
}

async fn an_update_reaches_known_hosts_and_keeps_their_state(via: Via) {
    let server = Server::start([status(503)]);
    let policy = quick(2).budget(Budget::token_bucket()).build().unwrap();
    let old = via.with(policy.clone());
    old.get(&server.url()).await;
    policy.update(&policy.settings().max_attempts(4)).unwrap();
    for client in [old, via.with(policy.clone())] {
        assert_eq!(client.get(&server.url()).await.summary().1, 4);
    }
    assert_eq!(budget_of(&policy, &server).tokens, Some(500.0 - 7.0 * 5.0));
}

async fn a_dropped_call_sends_nothing_more_and_leaks_nothing(via: Via) {
    let (short, long) = (ms(1), secs(600));
    // The script, the backoff, and the attempts in flight and retries active when it is dropped.
    for (script, base, state) in [
        (vec![Reply::Silence], short, (1, 0)),
        (vec![status(503)], long, (0, 1)),
        (vec![status(503), Reply::Silence], short, (1, 1)),
    ] {
        let (requests, server) = (script.len(), Server::start(script));
        let budget = Budget::concurrency(Share::percent(20.0), 3);
        let policy = quick(5)
            .base(base)
            .cap(base)
            .budget(budget)
            .build()
            .unwrap();
        let held = || {
            let budget = budget_of(&policy, &server);
            (budget.in_flight, budget.active_retries)
        };
        let (client, url) = (via.with(policy.clone()), server.url());
        tokio::select! {
            answer = client.get(&url) => panic!("{answer:?}"),
            () = until(|| server.requests() == requests && held() == state) => {}
        }
        assert_eq!(held(), (0, 0));
        tokio::time::sleep(ms(20)).await;
        assert_eq!(server.requests(), requests);
    }
}

async fn clones_of_a_client_do_not_wait_in_step(via: Via) {
    let server = Server::start([status(503)]);
    let policy = quick(4).mode(Mode::FullJitter).build().unwrap();
    let (journal, client) = (Journal::of(&policy), via.with(policy));
    for clone in [client.clone(), client.clone(), client] {
        clone.get(&server.url()).await;
    }
    let waits = journal.waits();
    assert!(waits[..3] != waits[3..6] && waits[3..6] != waits[6..] && waits[..3] != waits[6..]);
}
