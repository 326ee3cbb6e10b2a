//! The waiting line's bounds, and rolling the gate out.

use stormbreak::{Gate, StopReason};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_full_line_refuses_at_once() {
    let policy = adaptive()
        .gate(Gate::adaptive().max_waiting(5))
        .build()
        .unwrap();
    let host = Host::closing(&policy).await;
    let _waiting = host.calls(&policy, 5);
    let (ended, took) = timed(host.call(&policy, Overrides::new())).await;
    let error = ended.unwrap().unwrap_err();
    assert_eq!(
        (error.reason(), error.attempts(), took),
        (StopReason::GateFull, 0, Duration::ZERO)
    );
    let gate = policy.snapshot().gate;
    assert_eq!((gate.waiting, gate.refused), (5, 1));
}

#[tokio::test(start_paused = true)]
async fn no_call_is_held_past_its_deadline_or_the_longest_wait() {
    let without_deadline = adaptive()
        .deadline(None)
        .gate(Gate::adaptive().max_wait(secs(3)));
    for (settings, bound) in [(adaptive(), secs(20)), (without_deadline, secs(3))] {
        let policy = settings.max_attempts(1).build().unwrap();
        let host = Host::closing(&policy).await;
        let (ended, took) = timed(finish(host.calls(&policy, 200))).await;
        let reasons = ended
            .iter()
            .map(|ended| ended.as_ref().unwrap_err().reason());
        let shed = reasons.filter(|reason| *reason == StopReason::Shed).count();
        assert!(shed > 150, "{shed} shed");
        assert_eq!(policy.snapshot().gate.shed, shed as u64);
        assert!(took > bound - ms(50) && took <= bound + ms(5), "{took:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_held_calls_frees_their_places_and_strands_no_other() {
    let policy = adaptive().build().unwrap();
    let host = Host::closing(&policy).await;
    let mut calls = host.calls(&policy, 20);
    sleep(ms(1)).await;
    let survivor = calls.remove(10);
    calls.iter().for_each(JoinHandle::abort);
    sleep(ms(1)).await;
    assert_eq!(policy.snapshot().gate.waiting, 1);

    host.up.store(true, Relaxed);
    let (ended, took) = timed(survivor).await;
    assert!(ended.unwrap().is_ok() && took < secs(1), "{took:?}");
    assert_eq!(
        (
            host.requests.load(Relaxed),
            policy.snapshot().gate.in_flight
        ),
        (1, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn switching_the_gate_off_releases_the_held_calls() {
    for gate in [Gate::none(), Gate::adaptive().enforce(false)] {
        let policy = adaptive().build().unwrap();
        let host = Host::closing(&policy).await;
        let calls = host.calls(&policy, 50);
        sleep(ms(1)).await;
        assert_eq!(policy.snapshot().gate.waiting, 50);
        host.up.store(true, Relaxed);
        policy.update(&adaptive().gate(gate)).unwrap();
        let (ended, took) = timed(finish(calls)).await;
        assert_eq!((successes(&ended), took), (50, ms(5)));
        assert_eq!(policy.snapshot().gate.in_flight, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unenforced_gate_counts_and_changes_nothing() {
    let mut runs = Vec::new();
    for gate in [Gate::none(), Gate::adaptive().max_waiting(2).enforce(false)] {
        let policy = adaptive().gate(gate).build().unwrap();
        let (journal, host) = (crate::Journal::of(&policy), Arc::<Host>::default());
        load(200, ms(1), |overrides| host.call(&policy, overrides)).await;
        runs.push((
            journal.waits(),
            host.requests.load(Relaxed),
            policy.snapshot().gate,
        ));
    }
    let [(plain_waits, plain_requests, _), (waits, requests, gate)] = &runs[..] else {
        unreachable!()
    };
    assert_eq!((waits, requests), (plain_waits, plain_requests));
    assert!(
        gate.held > 50 && gate.refused > 50 && gate.in_flight == 0,
        "{gate:?}"
    );
}
