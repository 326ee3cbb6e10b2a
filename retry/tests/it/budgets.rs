//! Each budget against a plain statement of its source's rule, and under racing threads.

use std::sync::Barrier;

use proptest::collection::vec;
use proptest::prelude::*;
use stormbreak::unstable::{Attempt, Call, CallOptions, Next, Time};
use stormbreak::{Budget, Mode, Policy, Settings, Share, Verdict};

use crate::backoff::seeded;
use crate::{ms, secs, send};

fn settings(budget: Budget) -> Settings {
    Settings::new()
        .mode(Mode::Immediate)
        .max_attempts(u32::MAX)
        .budget(budget)
}

fn policy(budget: Budget) -> Policy {
    settings(budget).build().unwrap()
}

/// A call at a fixed time, with its first attempt in flight.
struct Flight<'a>(Call<&'a Policy>, Time, Option<Attempt<&'a Policy>>);

impl<'a> Flight<'a> {
    fn new(policy: &'a Policy) -> Self {
        Self::at(policy, Time::ZERO)
    }

    fn at(policy: &'a Policy, now: Time) -> Self {
        let mut flight = Self(Call::new(policy, CallOptions::default()), now, None);
        flight.send();
        flight
    }

    fn send(&mut self) {
        self.2 = Some(send(&mut self.0, self.1));
    }

    /// Ends the attempt, and says whether a retry was granted.
    fn end(&mut self, verdict: Verdict) -> bool {
        let next = self
            .0
            .finish(self.2.take().unwrap(), verdict, &mut || self.1);
        matches!(next, Next::Retry { .. })
    }

    fn fail(&mut self) -> bool {
        self.end(Verdict::transient())
    }

    /// Fails until the budget refuses, and counts the retries.
    fn drain(mut self) -> usize {
        let retried = |_: &usize| self.fail().then(|| self.send()).is_some();
        (0..100_000).take_while(retried).count()
    }
}

fn verdicts() -> impl Strategy<Value = Vec<Verdict>> {
    let verdict = prop_oneof![
        4 => Just(Verdict::success()),
        1 => Just(Verdict::permanent()),
        3 => Just(Verdict::transient()),
        1 => Just(Verdict::throttled()),
        2 => Just(Verdict::timed_out()),
    ];
    vec(verdict, 0..600)
}

/// Ends the attempt, then sends the retry or else a new call. Says whether it was the retry.
fn step<'a>(policy: &'a Policy, flight: &mut Flight<'a>, verdict: Verdict) -> bool {
    let retried = flight.end(verdict);
    match retried {
        true => flight.send(),
        false => *flight = Flight::new(policy),
    }
    retried
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_token_bucket_keeps_the_aws_sdks_accounts(verdicts in verdicts()) {
        let policy = policy(Budget::token_bucket());
        let (mut flight, mut tokens, mut paid) = (Flight::new(&policy), 500u32, None);
        for verdict in verdicts {
            let cost = if verdict.is_timeout() { 10 } else { 5 };
            if verdict.is_success() {
                tokens = 500.min(tokens + paid.unwrap_or(1));
            }
            let retryable = !verdict.is_success() && verdict != Verdict::permanent();
            paid = (retryable && tokens >= cost).then_some(cost);
            tokens -= paid.unwrap_or(0);
            prop_assert_eq!(step(&policy, &mut flight, verdict), paid.is_some());
            prop_assert_eq!(policy.snapshot().budget.tokens, Some(tokens.into()));
        }
    }

    #[test]
    fn the_grpc_throttle_retries_only_above_half(verdicts in verdicts(), calm in 0..40usize) {
        let policy = policy(Budget::grpc_throttle());
        let (mut flight, mut tenths) = (Flight::new(&policy), 100u32);
        let with_calm = |verdict| std::iter::repeat_n(Verdict::success(), calm / 4).chain([verdict]);
        for verdict in verdicts.into_iter().flat_map(with_calm) {
            let retryable = !verdict.is_success() && verdict != Verdict::permanent();
            tenths = 100.min(tenths + u32::from(verdict.is_success()));
            tenths = tenths.saturating_sub(10 * u32::from(retryable));
            prop_assert_eq!(step(&policy, &mut flight, verdict), retryable && tenths > 50);
        }
    }

    #[test]
    fn the_ratio_budget_grants_its_share_and_its_reserve(
        percent in 0..150usize,
        reserve in 0..20u8,
        calls in 1..300usize,
    ) {
        let policy = policy(Budget::ratio_with_reserve(Share::percent(percent as f64), reserve.into()));
        let retries: usize = (0..calls).map(|_| Flight::new(&policy).drain()).sum();
        prop_assert_eq!(retries, calls * percent / 100 + usize::from(reserve) * 10);
    }

    #[test]
    fn the_concurrency_budget_keeps_envoys_rule(
        percent in 0..=100usize,
        minimum in 0..5usize,
        moves in vec((0..6u8, any::<prop::sample::Index>()), 0..400),
    ) {
        let policy = policy(Budget::concurrency(Share::percent(percent as f64), minimum as u32));
        let (mut flying, mut waiting): (Vec<(Flight<'_>, bool)>, Vec<Flight<'_>>) = Default::default();
        for (action, pick) in moves {
            match action {
                0 | 1 if !flying.is_empty() => {
                    let (mut flight, _) = flying.swap_remove(pick.index(flying.len()));
                    let retries = waiting.len() + flying.iter().filter(|flight| flight.1).count();
                    let allowed = retries < minimum.max(percent * flying.len() / 100);
                    prop_assert_eq!(flight.fail(), allowed);
                    waiting.extend(allowed.then_some(flight));
                }
                2 if !waiting.is_empty() => {
                    let mut flight = waiting.swap_remove(pick.index(waiting.len()));
                    flight.send();
                    flying.push((flight, true));
                }
                _ => flying.push((Flight::new(&policy), false)),
            }
        }
        drop((flying, waiting));
        let budget = policy.snapshot().budget;
        prop_assert_eq!((budget.in_flight, budget.active_retries), (0, 0));
    }
}

#[test]
fn what_a_ratio_budget_earned_expires_after_ten_seconds() {
    for (later, retries) in [(ms(8900), 20), (secs(10), 0), (secs(86_400), 0)] {
        let policy = policy(Budget::ratio_with_reserve(Share::percent(20.0), 0.0));
        (0..100).for_each(|_| drop(Flight::new(&policy)));
        assert_eq!(
            Flight::at(&policy, Time::ZERO + later).drain(),
            retries,
            "{later:?}"
        );
    }
}

#[test]
fn a_ratio_budgets_reserve_comes_back_with_time() {
    let policy = policy(Budget::ratio(Share::percent(0.0)));
    let drained = [0, 5, 10].map(|at| Flight::at(&policy, Time::ZERO + secs(at)).drain());
    assert_eq!(drained, [100, 0, 100]);
}

const THREADS: usize = 4;

/// Starts `work` on all threads at once, and gathers what it returns.
fn race<T: Send>(work: impl Fn() -> T + Sync) -> Vec<T> {
    let start = Barrier::new(THREADS);
    std::thread::scope(|scope| {
        let racer = || {
            start.wait();
            work()
        };
        let racers: Vec<_> = (0..THREADS).map(|_| scope.spawn(racer)).collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .collect()
    })
}

#[test]
fn racing_threads_get_exactly_what_the_budget_holds() {
    let ratio = |percent| Budget::ratio_with_reserve(Share::percent(percent), 0.0);
    for (budget, granted) in [
        (ratio(30.0), 300),
        (ratio(40.0), 400),
        (ratio(60.0), 600),
        (Budget::token_bucket(), 100),
        (Budget::grpc_throttle(), 4),
    ] {
        for _ in 0..10 {
            let policy = policy(budget.clone());
            let calls = || {
                (0..1000 / THREADS)
                    .map(|_| Flight::new(&policy).drain())
                    .sum::<usize>()
            };
            assert_eq!(race(calls).iter().sum::<usize>(), granted, "{budget:?}");
        }
    }
}

#[test]
fn racing_threads_take_no_more_slots_than_there_are() {
    let policy = policy(Budget::concurrency(Share::percent(0.0), 500));
    let holders = race(|| {
        let failed = (0..1000).map(|_| Flight::new(&policy));
        failed
            .filter_map(|mut flight| flight.fail().then_some(flight))
            .collect::<Vec<_>>()
    });
    assert_eq!(holders.iter().map(Vec::len).sum::<usize>(), 500);
}

#[test]
fn changing_the_kind_of_budget_under_running_calls_leaks_nothing() {
    let policy = Policy::default();
    race(|| {
        let gated = [Mode::Adaptive, Mode::CircuitBreaker, Mode::Bulkhead];
        let modes = Mode::ALL.iter().filter(|mode| !gated.contains(mode));
        for &mode in modes.cycle().take(2000) {
            let mut flight = Flight::new(&policy);
            policy.update(&Settings::new().mode(mode)).unwrap();
            if flight.fail() {
                flight.send();
            }
        }
    });
    let budget = policy.snapshot().budget;
    assert_eq!((budget.in_flight, budget.active_retries), (0, 0));
}

#[test]
fn old_and_new_handles_share_one_budget_under_the_new_settings() {
    let slots = |count| Budget::concurrency(Share::percent(0.0), count);
    let old = policy(slots(1));
    let mut running = Flight::new(&old);
    assert!(running.fail());
    let new = old.clone();
    new.update(&settings(slots(2))).unwrap();
    let mut second = Flight::new(&old);
    assert!(second.fail());
    assert!(!Flight::new(&new).fail());
}

#[test]
fn a_busy_ratio_budget_counts_every_call_and_none_for_too_long() {
    for (later, retries) in [(secs(5), 1001), (secs(10), 0)] {
        let policy = policy(Budget::ratio_with_reserve(Share::percent(20.0), 0.0));
        race(|| (0..1251).for_each(|_| drop(Flight::new(&policy))));
        assert_eq!(Flight::at(&policy, Time::ZERO + later).drain(), retries);
    }
}
