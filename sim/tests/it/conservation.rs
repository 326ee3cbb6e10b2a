//! Work is conserved in random scenarios, under every mode that can be simulated.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection, option};
use stormbreak_measure::event::{Event, Outcome};
use stormbreak_scenario::{
    Abandoned, Arrivals, BackendSpec, Bursts, Client, Driver, Fault, Limits, NamedMode, Order,
    Scenario, ServiceTime, Spike, nanos,
};
use stormbreak_sim::Simulation;

const DURATION: Duration = Duration::from_secs(6);

fn modes() -> Vec<String> {
    let simulated = NamedMode::all().filter(|mode| !matches!(mode.driver(), Driver::Peer(_)));
    simulated.map(|mode| mode.to_string()).collect()
}

/// Multiples of 10 ms, so that events often fall on the same instant.
fn time(tens: std::ops::Range<u64>) -> impl Strategy<Value = Duration> {
    tens.prop_map(|tens| Duration::from_millis(10 * tens))
}

prop_compose! {
    fn backend()(
        workers in option::of(1..8_u32),
        queue in option::of(0..40_u32),
        service_time in prop_oneof![
            time(0..20).prop_map(|value| ServiceTime::Constant { value }),
            time(0..20).prop_map(|mean| ServiceTime::Exponential { mean }),
            (time(1..10), 0.0..2.0).prop_map(|(median, sigma)| ServiceTime::Lognormal { median, sigma }),
        ],
        failure_rate in select(&[0.0, 0.2, 0.9, 1.0]),
        abandoned in select(&[Abandoned::Serve, Abandoned::Drop]),
        order in select(&[Order::Fifo, Order::Lifo, Order::FreshFirst]),
    ) -> BackendSpec {
        BackendSpec { workers, queue, service_time, failure_rate, abandoned, order, rate_limit: None, shield: Default::default() }
    }
}

prop_compose! {
    fn client()(
        rate in 1.0..40.0,
        times in 0.0..4.0,
        burst in option::weighted(0.3, (1..4_u32, 1..60_u32, time(1..100))),
        instances in 1..4_u32,
        mode in option::weighted(0.2, select(modes())),
    ) -> Client {
        let load = match burst {
            Some((count, size, every)) => Client::bursty("", Bursts { count, size, every: Some(every) }),
            None => Client {
                spikes: vec![Spike { from: DURATION / 3, to: DURATION / 2, times }],
                ..Client::steady("", rate)
            },
        };
        Client { instances, mode, ..load }
    }
}

prop_compose! {
    fn scenario()(
        backend in backend(),
        clients in collection::vec(client(), 1..4),
        outage in option::of((time(0..300), time(1..300))),
        slow in option::of((time(0..300), time(1..300))),
        shared_policy in any::<bool>(),
        max_attempts in 1..6_u32,
        base in time(0..30),
        attempt_timeout in option::weighted(0.8, time(1..50)),
        deadline in option::weighted(0.8, time(1..200)),
    ) -> Scenario {
        let mut scenario = Scenario::new("random", DURATION, clients);
        for (index, client) in scenario.clients.iter_mut().enumerate() {
            client.name = index.to_string();
        }
        scenario.faults.extend(outage.map(|(from, length)| Fault::failing(from, from + length, 1.0)));
        scenario.faults.extend(slow.map(|(from, length)| Fault::slow(from, from + length, 5.0)));
        let policy = Limits { max_attempts, base, factor: 2.0, cap: 4 * base, attempt_timeout, deadline };
        Scenario { backend, shared_policy, policy, ..scenario }
    }
}

fn check_conservation(scenario: &Scenario, mode: &str, seed: u64) -> Result<(), TestCaseError> {
    let mut simulation = Simulation::new(&scenario.lane(mode)?, seed, Vec::new())?;
    // This asserts that no permit is left.
    simulation.run_to_end()?;

    let limits = scenario.policy;
    let within = |limit: Option<Duration>, took: u64| limit.is_none_or(|most| took <= nanos(most));
    let (mut calls, mut counted, mut arrived, mut ended) = (Vec::new(), 0, 0, 0);
    let (mut good_attempts, mut good_calls) = (0, 0);
    for &event in simulation.sink() {
        match event {
            Event::Arrived { queue_depth, .. } => {
                arrived += 1;
                prop_assert!(queue_depth <= scenario.backend.queue.unwrap_or(u32::MAX));
            }
            Event::AttemptEnded {
                latency, outcome, ..
            } => {
                ended += 1;
                good_attempts += u32::from(outcome == Outcome::Success);
                prop_assert!(within(limits.attempt_timeout, latency), "{mode}: {event:?}");
            }
            Event::Waited { .. } | Event::Served { .. } | Event::Drew { .. } => {}
            Event::CallCancelled { .. } => prop_assert!(false, "a client's call has none above it"),
            Event::CallEnded {
                start,
                end,
                hop: client,
                attempts,
                succeeded,
                stop,
            } => {
                calls.push((start, client));
                counted += attempts;
                good_calls += u32::from(succeeded);
                prop_assert!(attempts <= limits.max_attempts, "{mode}: {event:?}");
                prop_assert!(within(limits.deadline, end - start), "{mode}: {event:?}");
                prop_assert_eq!(succeeded, stop.is_none());
            }
        }
    }
    prop_assert_eq!(
        (arrived, ended, good_attempts),
        (counted, counted, good_calls),
        "{}",
        mode
    );

    let arrivals = Arrivals::new(&scenario.topology(), seed);
    let mut started: Vec<_> = arrivals.map(|call| (call.at, call.hop)).collect();
    started.sort_unstable();
    calls.sort_unstable();
    prop_assert!(calls == started, "{mode}: not every call ended once");

    Ok(())
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_call_ends_once_within_its_limits_and_leaves_no_permit(
        scenario in scenario(),
        seed in any::<u64>(),
    ) {
        stormbreak_scenario::parse(&serde_json::to_string(&scenario)?, "random", &[])?;
        let mut scenario = scenario;
        let eager = r#"{"name": "eager", "policy": {"mode": "adaptive", "hedge": {"after": "20ms"}}}"#;
        scenario.modes.push(serde_json::from_str(eager)?);
        for mode in modes().into_iter().chain(["eager".to_owned()]) {
            check_conservation(&scenario, &mode, seed)?;
        }
    }
}
