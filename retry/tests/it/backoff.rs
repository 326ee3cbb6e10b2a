//! The waits that each formula gives, read from the core with no clock running.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reqwest_retry::{RetryDecision, RetryPolicy};
use stormbreak::unstable::{Call, CallOptions, Next, Time};
use stormbreak::{Mode, Policy, Settings, Verdict};

use crate::{ms, secs, send};

const JITTERS: [Mode; 3] = [
    Mode::FullJitter,
    Mode::EqualJitter,
    Mode::DecorrelatedJitter,
];

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    }
}

pub(crate) fn policy(mode: Mode, base: Duration, cap: Duration) -> Policy {
    let settings = Settings::new().mode(mode).base(base).cap(cap);
    settings.max_attempts(u32::MAX).build().unwrap()
}

/// The waits of one call whose every attempt fails.
pub(crate) fn waits(policy: &Policy, seed: Option<u64>) -> impl Iterator<Item = Duration> {
    let mut call = Call::new(
        policy,
        CallOptions {
            seed,
            ..CallOptions::default()
        },
    );
    std::iter::from_fn(move || {
        let attempt = send(&mut call, Time::ZERO);
        match call.finish(attempt, Verdict::transient(), &mut || Time::ZERO) {
            Next::Retry { at } => Some(at.since(Time::ZERO)),
            _ => None,
        }
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn full_and_equal_jitter_stay_in_their_range_and_fill_it(
        base in 1..5000u64,
        cap in 1..60_000u64,
        retry in 0..12usize,
        seed: u32,
    ) {
        let top = ms(cap.min(base << retry));
        for (mode, low) in [(Mode::FullJitter, Duration::ZERO), (Mode::EqualJitter, top / 2)] {
            let policy = policy(mode, ms(base), ms(cap));
            let mut tenths = BTreeSet::new();
            for caller in 0..200 {
                let wait = waits(&policy, Some(u64::from(seed) + caller)).nth(retry).unwrap();
                prop_assert!((low..=top).contains(&wait));
                tenths.insert(((wait - low).div_duration_f64(top - low) * 9.999) as u8);
            }
            prop_assert_eq!(tenths.len(), 10);
        }
    }

    #[test]
    fn decorrelated_jitter_follows_the_previous_wait_and_fills_its_range(
        base in 1..500u64,
        cap in 1..60_000u64,
        seed: u32,
    ) {
        let (base, cap) = (ms(base), ms(cap));
        let mut previous = base;
        for wait in waits(&policy(Mode::DecorrelatedJitter, base, cap), Some(seed.into())).take(30) {
            prop_assert!((base.min(cap)..=cap.min(previous * 3)).contains(&wait));
            previous = wait;
        }
        let uncapped = policy(Mode::DecorrelatedJitter, base, Duration::MAX);
        let tenth = |caller| {
            let wait = waits(&uncapped, Some(u64::from(seed) + caller)).next().unwrap();
            ((wait - base).div_duration_f64(base * 2) * 9.999) as u8
        };
        prop_assert_eq!((0..200).map(tenth).collect::<BTreeSet<_>>().len(), 10);
    }
}

#[test]
fn exponential_doubles_up_to_the_cap() {
    let policy = policy(Mode::Exponential, secs(1), secs(10));
    let waits: Vec<_> = waits(&policy, None).take(6).collect();
    assert_eq!(waits, [1, 2, 4, 8, 10, 10].map(secs));
}

#[test]
fn no_wait_passes_a_cap_below_the_base_or_rises_from_a_base_of_zero() {
    for mode in JITTERS.into_iter().chain([Mode::Exponential]) {
        for (base, most) in [(secs(1), ms(10)), (ms(0), ms(0))] {
            let policy = policy(mode, base, ms(10));
            let within = waits(&policy, Some(1))
                .take(1100)
                .filter(|&wait| wait <= most);
            assert_eq!(within.count(), 1100, "{mode}");
        }
    }
}

#[test]
fn late_waits_are_still_spread_with_no_pile_at_the_cap() {
    for mode in JITTERS {
        let policy = policy(mode, secs(1), secs(10));
        let twentieth = |caller| waits(&policy, Some(caller)).nth(19).unwrap();
        let waits: Vec<_> = (0..1000).map(twentieth).collect();
        assert!(waits.iter().all(|&wait| wait <= secs(10)));
        let at_cap = waits.iter().filter(|&&wait| wait > ms(9990)).count();
        // Its documentation says that decorrelated jitter piles up.
        assert_eq!(
            at_cap > 10,
            mode == Mode::DecorrelatedJitter,
            "{mode}: {at_cap}"
        );
    }
}

#[test]
fn clones_of_a_policy_wait_differently() {
    let policy = policy(Mode::FullJitter, secs(1), secs(10));
    let sequence = |_| waits(&policy.clone(), None).take(4).collect::<Vec<_>>();
    assert_eq!((0..3).map(sequence).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn as_a_retry_policy_it_keeps_the_cap_at_any_retry() {
    for mode in JITTERS.into_iter().chain([Mode::Exponential]) {
        let backoff = policy(mode, secs(1), ms(10)).backoff();
        for past in [0, 99, u32::MAX - 2] {
            let RetryDecision::Retry { execute_after } =
                backoff.should_retry(SystemTime::now(), past)
            else {
                panic!("{mode} stopped after {past} retries");
            };
            assert!(execute_after <= SystemTime::now() + ms(10));
        }
        let last = backoff.should_retry(SystemTime::now(), u32::MAX);
        assert!(matches!(last, RetryDecision::DoNotRetry));
    }
}

#[test]
fn as_a_retry_policy_it_keeps_the_deadline() {
    let backoff = Settings::new()
        .deadline(secs(100))
        .build()
        .unwrap()
        .backoff();
    for (elapsed, retries) in [(0, true), (101, false)] {
        let decision = backoff.should_retry(SystemTime::now() - secs(elapsed), 0);
        assert_eq!(matches!(decision, RetryDecision::Retry { .. }), retries);
    }
}
