//! Several attempts of one call in flight at once, each with its own share of budget and gate.

use stormbreak::unstable::{Call, CallOptions, Next, Time};
use stormbreak::{Gate, Mode, Policy, Settings, Verdict};

use crate::send;

fn policy() -> Policy {
    let settings = Settings::new().mode(Mode::IstioBudget).max_attempts(9);
    settings.gate(Gate::adaptive()).build().unwrap()
}

/// Attempts in flight as the budget and the gate count them, and the budget's retries.
fn held(policy: &Policy) -> [u32; 3] {
    let now = policy.snapshot();
    [
        now.budget.in_flight,
        now.gate.in_flight,
        now.budget.active_retries,
    ]
}

#[test]
fn a_dropped_attempt_gives_back_its_own_share_before_or_after_its_call() {
    let policy = policy();
    let mut call = Call::new(&policy, CallOptions::default());
    let [first, second] = [(); 2].map(|()| send(&mut call, Time::ZERO));
    assert_eq!((first.number(), second.number()), (1, 2));
    assert_eq!(held(&policy), [2, 2, 0]);
    drop(first);
    drop(call);
    assert_eq!(held(&policy), [1, 1, 0]);
    drop(second);
    assert_eq!(held(&policy), [0, 0, 0]);
}

#[test]
fn two_failures_leave_one_retry_pending_which_passes_to_its_attempt() {
    let policy = policy();
    let mut call = Call::new(&policy, CallOptions::default());
    for attempt in [(); 2].map(|()| send(&mut call, Time::ZERO)) {
        let next = call.finish(attempt, Verdict::transient(), &mut || Time::ZERO);
        assert!(matches!(next, Next::Retry { .. }));
    }
    assert_eq!(held(&policy), [0, 0, 1]);
    let retry = send(&mut call, Time::ZERO);
    drop(call);
    assert_eq!(held(&policy), [1, 1, 1]);
    drop(retry);
    assert_eq!(held(&policy), [0, 0, 0]);
}
