//! When calls start.

use stormbreak_scenario::{Arrival, Arrivals, builtin};

use crate::scenario;

const SECOND: u64 = 1_000_000_000;

fn arrivals(yaml: &str) -> Vec<Arrival> {
    Arrivals::new(&scenario(yaml).topology(), 1).collect()
}

#[test]
fn a_rate_holds_in_each_stretch_and_spikes_multiply_it() {
    let calls = arrivals(
        "{duration: 40s, clients: [{rate: 2000, spikes: [
            {from: 30s, to: 99s, times: 3}, {from: 10s, to: 20s, times: 0}]}]}",
    );
    assert!(calls.is_sorted_by_key(|call| call.at));
    for (stretch, expected) in (0..).zip([20_000.0, 0.0, 20_000.0, 60_000.0, 0.0_f64]) {
        let count = calls
            .iter()
            .filter(|call| call.at / (10 * SECOND) == stretch)
            .count();
        assert!(
            (count as f64 - expected).abs() <= 4.0 * expected.sqrt(),
            "{count}"
        );
    }
}

#[test]
fn gaps_are_exponential() {
    let calls = arrivals("{duration: 50s, clients: [{rate: 1000}]}");
    let long = calls
        .windows(2)
        .filter(|pair| pair[1].at - pair[0].at > SECOND / 1000);
    let share = long.count() as f64 / calls.len() as f64;
    assert!((share - (-1.0_f64).exp()).abs() < 0.01, "{share}");
}

#[test]
fn bursts_start_at_zero_and_clients_that_coincide_take_turns() {
    let calls = arrivals(
        "{duration: 2s, clients: [{bursts: {count: 2, size: 2, every: 1s}}, {bursts: {size: 2}}]}",
    );
    let calls: Vec<_> = calls.iter().map(|call| (call.at, call.hop)).collect();
    assert_eq!(
        calls,
        [(0, 0), (0, 1), (0, 0), (0, 1), (SECOND, 0), (SECOND, 0)]
    );
}

#[test]
fn instances_share_the_calls_without_moving_them() {
    let [one, fleet] = ["metastable", "fleet"]
        .map(|name| Arrivals::new(&builtin(name).unwrap().topology(), 1).collect::<Vec<_>>());
    assert!(
        one.iter()
            .map(|call| call.at)
            .eq(fleet.iter().map(|call| call.at))
    );
    for instance in 0..100 {
        let count = fleet
            .iter()
            .filter(|call| call.instance == instance)
            .count();
        assert!((75..=165).contains(&count), "{count}");
    }
}
