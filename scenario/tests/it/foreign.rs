//! Settings in other libraries' words are refused with ours, and their durations are read.

use std::time::Duration;

use stormbreak::Settings;
use stormbreak_scenario::{InputError, load_policy};

use crate::sample_with;

fn policy(yaml: &str) -> Result<Settings, InputError> {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, yaml).expect("a writable file");
    load_policy(file.path())
}

fn refusal(yaml: &str) -> String {
    policy(yaml).expect_err(yaml).to_string()
}

/// The `key: value` pairs that an error tells the user to write.
fn offers(error: &str) -> Vec<&str> {
    let quoted = error.split('`').skip(1).step_by(2);
    quoted.filter(|text| text.contains(": ")).collect()
}

#[test]
#[rustfmt::skip]
fn each_word_gets_our_key_and_a_value_that_loads() {
    for (yaml, ours) in [
        ("max_retries: 3", &["max_attempts: 4"][..]),
        ("retries: 0", &["max_attempts: 1"]),
        ("num_retries: '5'", &["max_attempts: 6"]),
        ("with_max_times: 2", &["max_attempts: 3"]),
        ("MAX-RETRIES: 3", &["max_attempts: 4"]),
        ("max_retires: 3.0", &["max_attempts: 4"]),
        ("maxAttempts: 3", &["max_attempts: 3"]),
        ("stop_after_attempt: 7", &["max_attempts: 7"]),
        ("attempts: 3", &["max_attempts: 3", "max_attempts: 4"]),
        ("retry_attempts: 3", &["max_attempts: 3", "max_attempts: 4"]),
        ("attempts: 0", &["max_attempts: 1"]),
        ("initialBackoff: .01s", &["base: 10ms"]),
        ("retry.backoff.ms: 250", &["base: 250ms"]),
        ("delayInMillis: 250", &["base: 250ms"]),
        ("min_delay: 5", &["base: 5s", "base: 5ms"]),
        ("max_backoff_seconds: 1.5", &["cap: 1.5s"]),
        ("backoffMultiplier: 1.5", &["factor: 1.5"]),
        ("multiplier: 2", &["factor: 2", "base: 2s"]),
        ("backoff_factor: 0.3", &["base: 0.3s"]),
        ("per_try_timeout: 2s", &["attempt_timeout: 2s"]),
        ("max_elapsed_time: 15m", &["deadline: 900s"]),
        ("max_elapsed_time: 0", &["deadline: none"]),
        ("timeout: 5s", &["attempt_timeout: 5s", "deadline: 5s"]),
        ("hedgingDelay: 0.05s", &["hedge: {after: 50ms}"]),
        ("jitter: true", &["backoff: {kind: full-jitter}", "backoff: {kind: exponential}"]),
        ("backoff: {kind: exponential, max_interval: 1s}", &["cap: 1s"]),
    ] {
        let error = refusal(yaml);
        assert_eq!(offers(&error), ours, "{error}");
        for offer in ours {
            assert_eq!(policy(offer).err(), None);
        }
    }
}

#[test]
#[rustfmt::skip]
fn a_budget_or_a_gate_gets_the_keys_of_its_kind() {
    for (section, theirs, ours) in [
        ("budget: {kind: concurrency", "budget_percent: 25", "percent: 25"),
        ("gate: {kind: breaker", "failureRateThreshold: 50", "failure_rate: 50%"),
        ("gate: {kind: breaker", "FailureRatio: 0.1", "failure_rate: 0.1"),
        ("gate: {kind: breaker", "waitDurationInOpenState: PT1M", "open_for: 60s"),
        ("gate: {kind: bulkhead", "maxConcurrentCalls: 25", "max_in_flight: 25"),
    ] {
        let error = refusal(&format!("{section}, {theirs}}}"));
        assert_eq!(offers(&error), [ours], "{error}");
        assert_eq!(policy(&format!("{section}, {ours}}}")).err(), None);
    }
    assert!(refusal("gate: {kind: breaker, retries: 3}").contains("choices are"));
}

#[test]
fn a_count_comes_with_its_line_and_a_word_on_the_first_attempt() {
    for key in ["max_retries", "attempts", "maxAttempts"] {
        let error = refusal(&format!("base: 1s\n{key}: 3"));
        let place = format!(":2: {key}: unknown key `{key}`; ");
        assert!(error.contains(&place), "{error}");
        assert!(error.contains("the first attempt"), "{error}");
        assert_eq!(error.contains("libraries differ"), key == "attempts");
    }
}

#[test]
fn a_value_with_no_equal_is_left_out() {
    for value in [
        "-1",
        "4294967295",
        "1.5",
        "many",
        "",
        "[3]",
        "{attempts: 3}",
    ] {
        let error = refusal(&format!("retries: {value}"));
        assert!(error.contains("write `max_attempts`,"), "{error}");
    }
}

#[test]
#[rustfmt::skip]
fn a_scenario_gets_the_same_advice_wherever_the_word_stands() {
    for (set, words) in [
        ("policy.max_retries=3", "write `max_attempts: 4`"),
        ("modes.budgeted.policy.max_retries=3", "write `max_attempts: 4`"),
        ("policy.retryPolicy.maxAttempts=3", "no section of their own"),
        ("retries=3", "under `policy`; write `max_attempts: 4`"),
        ("clients.web.retries=3", "under `policy`; write `max_attempts: 4`"),
        ("clients.web.interval=1s", "choices are"),
        ("backend.retries=3", "choices are"),
    ] {
        let error = sample_with(&[set]).expect_err(set).to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
#[rustfmt::skip]
fn durations_are_read_as_other_libraries_write_them() {
    for (text, micros) in [
        (".01s", 10_000), ("1.s", 1_000_000), ("+2s", 2_000_000), ("1m.5s", 60_500_000),
        ("1m 30s", 90_000_000), ("1 000 ms", 1_000_000), ("100 milliseconds", 100_000),
        ("100.millis", 100_000), ("250MS", 250_000), ("5\u{b5}s", 5), ("5\u{3bc}s", 5),
        ("PT0.5S", 500_000), ("PT1M30S", 90_000_000),
    ] {
        let wanted = Settings::new().base(Duration::from_micros(micros));
        assert_eq!(policy(&format!("base: {text}")), Ok(wanted), "{text}");
    }
    let past_the_longest = "18446744073709551615s 1000ms";
    for text in [".s", "s", "1..s", "1,5s", "-.5s", "1s 2", "1e3ms", "PT", past_the_longest] {
        assert!(refusal(&format!("base: {text}")).contains("not a duration"), "{text}");
    }
}
