//! What of the suite a blocking closure can do, on the real clock.

use super::*;

fn call(
    policy: &Policy,
    overrides: Overrides,
    script: impl Fn(u32) -> Verdict,
) -> Result<u32, Error<Failure>> {
    let mut number = 0;
    let operation = || {
        number += 1;
        attempt(number, script(number))
    };
    policy
        .retry_blocking(operation)
        .with(overrides)
        .classify(judge)
        .call()
}

#[test]
fn it_sleeps_between_attempts_and_keeps_the_last_error() {
    let (policy, began) = (quick(5).build().unwrap(), std::time::Instant::now());
    let error = call(&policy, none(), |_| Verdict::transient()).unwrap_err();
    assert!(began.elapsed() >= ms(15));
    assert_eq!(
        error.into_last_error(),
        Some(Failure(5, Verdict::transient()))
    );
}

#[test]
fn a_success_is_not_retried() {
    assert_eq!(
        call(&Policy::default(), none(), |_| Verdict::success()).unwrap(),
        1
    );
}

#[test]
fn overrides_and_verdicts_end_the_call() {
    let policy = quick(3).build().unwrap();
    let later = Verdict::throttled().retry_after(secs(50));
    for (overrides, verdict, expected) in [
        (
            none().max_attempts(2),
            Verdict::transient(),
            (2, AttemptsExhausted),
        ),
        (none().deadline(secs(40)), later, (1, RetryAfterTooLong)),
        (none(), Verdict::permanent(), (1, NotRetryable)),
    ] {
        let error = call(&policy, overrides, |_| verdict).unwrap_err();
        assert_eq!((error.attempts(), error.reason()), expected);
    }
}

#[test]
fn a_wait_past_the_deadline_is_not_slept() {
    let settings = quick(3).base(secs(100)).cap(secs(100)).deadline(secs(90));
    let error = call(&settings.build().unwrap(), none(), |_| Verdict::transient()).unwrap_err();
    assert_eq!((error.attempts(), error.reason()), (1, Deadline));
}

#[test]
fn a_panic_leaks_nothing() {
    let policy = quick(3).mode(Mode::IstioBudget).build().unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| call(&policy, none(), panics_on_retry))).is_err());
    assert_eq!(permits(&policy), (0, 0));
}
