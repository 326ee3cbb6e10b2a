//! The experiment behind AWS's comparison of jitters (`aws-samples/aws-arch-backoff-simulator`).
//!
//! A hundred clients each read a row's version and write if it is unchanged, until that works.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, Normal};
use stormbreak::{Mode, Policy};

use crate::backoff::{policy, waits};
use crate::{ms, secs};

const CLIENTS: u64 = 100;
const RUNS: u64 = 50;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Read,
    Write { version: u64 },
}

/// The writes that were tried, and the milliseconds until the last client heard that it was done.
fn run(policy: &Policy, seed: u64) -> (f64, f64) {
    let (mut rng, delay) = (StdRng::seed_from_u64(seed), Normal::new(10e6, 2e6).unwrap());
    let mut leg = || f64::abs(delay.sample(&mut rng)) as u64;
    let mut backoffs: Vec<_> = (0..CLIENTS)
        .map(|n| waits(policy, Some(seed * CLIENTS + n)))
        .collect();
    let mut arrivals: BinaryHeap<_> = (0..backoffs.len())
        .map(|client| Reverse((leg(), client, Arrival::Read)))
        .collect();
    let (mut version, mut writes, mut finished) = (0, 0.0, 0);
    while let Some(Reverse((now, client, arrival))) = arrivals.pop() {
        let answered = now + leg();
        let Arrival::Write { version: read } = arrival else {
            arrivals.push(Reverse((
                answered + leg(),
                client,
                Arrival::Write { version },
            )));
            continue;
        };
        writes += 1.0;
        if read == version {
            version += 1;
            finished = answered.max(finished);
        } else {
            let wait = backoffs[client].next().unwrap().as_nanos() as u64;
            arrivals.push(Reverse((answered + wait + leg(), client, Arrival::Read)));
        }
    }
    (writes, finished as f64 / 1e6)
}

#[test]
fn the_formulas_give_the_published_figures_within_five_percent() {
    for (mode, base, published) in [
        (Mode::Immediate, 10, [2423.0, 2026.0]),
        (Mode::Exponential, 10, [1856.0, 63426.0]),
        (Mode::EqualJitter, 10, [812.0, 6603.0]),
        (Mode::FullJitter, 10, [796.0, 4918.0]),
        (Mode::DecorrelatedJitter, 5, [1003.0, 4563.0]),
    ] {
        let policy = policy(mode, ms(base), secs(2));
        let runs = (0..RUNS).map(|seed| run(&policy, seed));
        let sums = runs.fold([0.0; 2], |sum, run| [sum[0] + run.0, sum[1] + run.1]);
        let means = sums.map(|sum| sum / RUNS as f64);
        println!("{mode}: {means:.0?} against {published:?}");
        for (mean, published) in means.into_iter().zip(published) {
            assert!(
                (mean / published - 1.0).abs() < 0.05,
                "{mode}: {mean} against {published}"
            );
        }
    }
}
