//! A destination that is down.

use stormbreak::GateState;

use super::*;

#[tokio::test(start_paused = true)]
async fn calls_wait_out_an_outage_behind_a_trickle_of_probes() {
    let policy = adaptive().build().unwrap();
    let host = Host::closing(&policy).await;
    let calls = host.calls(&policy, 300);
    sleep(secs(6)).await;
    let probes = host.requests.load(Relaxed);
    assert!((5..=15).contains(&probes), "{probes} probes");

    host.up.store(true, Relaxed);
    sleep(secs(1)).await;
    let released = host.requests.load(Relaxed) - probes;
    assert!(
        (2..100).contains(&released),
        "{released} in the first second"
    );
    assert_eq!(successes(&finish(calls).await), 300);
    assert_eq!(policy.snapshot().gate.in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn a_high_failure_rate_is_not_taken_for_an_outage() {
    let policy = adaptive().max_attempts(1).build().unwrap();
    let requests = Arc::new(AtomicU32::new(0));
    let ended = load(2000, ms(10), |overrides| {
        let requests = Arc::clone(&requests);
        start(&policy, overrides, move || {
            let works = requests.fetch_add(1, Relaxed).is_multiple_of(10);
            after(
                ms(5),
                if works {
                    Verdict::success()
                } else {
                    Verdict::transient()
                },
            )
        })
    });
    assert_eq!(successes(&ended.await), 200);
    assert!(policy.snapshot().gate.held < 10);
}

#[tokio::test(start_paused = true)]
async fn client_errors_hold_nothing() {
    let policy = adaptive().build().unwrap();
    load(500, ms(1), |overrides| {
        start(&policy, overrides, || after(ms(5), Verdict::permanent()))
    })
    .await;
    let gate = policy.snapshot().gate;
    assert_eq!((gate.held, gate.closed, gate.limit), (0, false, None));
}

#[tokio::test(start_paused = true)]
async fn a_failing_endpoint_does_not_hold_calls_to_another() {
    let policy = adaptive().build().unwrap();
    Host::closing(&policy).await;
    let healthy = Overrides::new().endpoint("healthy");
    let (ended, took) = timed(start(&policy, healthy, || after(ms(5), Verdict::success()))).await;
    assert!(ended.unwrap().is_ok());
    assert_eq!(took, ms(5));
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_always_hangs_does_not_slow_the_others_for_long() {
    let policy = adaptive().build().unwrap();
    let mut slowest = Duration::ZERO;
    for round in 0..600 {
        for _ in 0..3 {
            start(
                &policy,
                Overrides::new().endpoint("hangs").seed(round),
                std::future::pending,
            );
        }
        let healthy = start(&policy, Overrides::new(), || {
            after(ms(20), Verdict::success())
        });
        let (ended, took) = timed(healthy).await;
        assert!(ended.unwrap().is_ok());
        if round >= 300 {
            slowest = slowest.max(took);
        }
    }
    assert_eq!(slowest, ms(20));
}

#[tokio::test(start_paused = true)]
async fn unlimited_attempts_still_back_off() {
    let policy = adaptive().max_attempts(u32::MAX).build().unwrap();
    let (journal, host) = (crate::Journal::of(&policy), Arc::<Host>::default());
    let call = host.call(&policy, Overrides::new().seed(1));
    call.await.unwrap().unwrap_err();
    assert!(journal.waits()[..5].iter().all(|wait| *wait > ms(10)));
}

#[tokio::test(start_paused = true)]
async fn a_route_that_is_not_called_again_stops_showing_as_down() {
    let policy = adaptive().build().unwrap();
    Host::closing(&policy).await;
    sleep(secs(10)).await;
    let other = Overrides::new().endpoint("other");
    let call = start(&policy, other, || after(ms(5), Verdict::success()));
    call.await.unwrap().unwrap();
    assert_eq!(policy.snapshot().gate.state, GateState::Passing);
}

#[tokio::test(start_paused = true)]
async fn attempts_that_hang_do_not_make_an_outage_pass_for_a_full_queue() {
    let policy = Settings::new().mode(Mode::Adaptive).build().unwrap();
    let host = Arc::<Host>::default();
    host.up.store(true, Relaxed);
    load(50, ms(10), |overrides| host.call(&policy, overrides)).await;
    let _hung = [(); 3].map(|()| start(&policy, Overrides::new(), std::future::pending));
    let refused = |overrides| start(&policy, overrides, async || Verdict::transient());
    let calls: Vec<_> = (0..20)
        .map(|seed| refused(Overrides::new().seed(seed)))
        .collect();
    sleep(secs(2)).await;
    assert_eq!(policy.snapshot().gate.state, GateState::Probing);
    finish(calls).await;
}
