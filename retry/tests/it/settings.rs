//! Settings as people write them.

use stormbreak::{Budget, Mode, Policy, Settings, Share};

use crate::{ms, secs};

fn load(json: &str) -> Result<Policy, String> {
    let settings: Settings = serde_json::from_str(json).map_err(|error| error.to_string())?;
    settings.build().map_err(|error| error.to_string())
}

#[test]
fn the_default_is_a_token_bucket_with_three_attempts_and_no_timeouts() {
    let spelled_out = Settings::new()
        .mode(Mode::TokenBucket)
        .max_attempts(3)
        .base(ms(100));
    let spelled_out = spelled_out
        .cap(secs(10))
        .attempt_timeout(None)
        .deadline(None);
    assert_eq!(
        load("{}").unwrap().settings(),
        spelled_out.build().unwrap().settings()
    );
    assert_eq!(Policy::default().snapshot().budget.tokens, Some(500.0));
}

#[test]
fn a_file_says_the_same_as_code() {
    let file = r#"{"mode": "Ratio_Budget", "base": "250us", "deadline": "1.5s",
                   "budget": {"kind": "ratio", "percent": "30%"}}"#;
    let code = Settings::new()
        .mode(Mode::RatioBudget)
        .base(ms(1) / 4)
        .deadline(ms(1500));
    let code = code.budget(Budget::ratio(Share::ratio(0.3)));
    assert_eq!(
        load(file).unwrap().settings(),
        code.build().unwrap().settings()
    );
}

#[test]
fn every_modes_full_settings_load_back_unchanged() {
    for &mode in Mode::ALL {
        let full = Settings::new().mode(mode).build().unwrap().settings();
        let written = serde_json::to_string(&full).unwrap();
        assert_eq!(load(&written).unwrap().settings(), full, "{written}");
    }
}

#[test]
fn a_count_may_be_written_as_a_float() {
    let file = r#"{"max_attempts": 4.0, "budget": {"kind": "concurrency", "min_concurrency": 5.0},
                   "gate": {"kind": "breaker", "window": 50.0, "min_calls": 10.0}}"#;
    let plain = load(&file.replace(".0", "")).unwrap();
    assert_eq!(load(file).unwrap().settings(), plain.settings());
    let error = load(r#"{"max_attempts": 4.5}"#).unwrap_err();
    assert!(error.contains("4.5 is not a whole number"), "{error}");
}

#[test]
fn a_mistake_is_named_with_its_remedy() {
    for (json, hint) in [
        (
            r#"{"budget": {"kind": "ratio", "percent": 0.2}}"#,
            "`percent: 20`",
        ),
        (
            r#"{"budget": {"kind": "concurrency", "percent": 120}}"#,
            "from 0 to 100",
        ),
        (
            r#"{"budget": {"kind": "none", "percent": 20}}"#,
            "unknown field `percent`",
        ),
        (r#"{"base": 100}"#, "100ms"),
        (r#"{"cap": "-1s"}"#, "not a duration"),
        (r#"{"deadline": "0s"}"#, "`none` for no limit"),
        (r#"{"max_attempts": 0}"#, "includes the first"),
        (r#"{"factor": 0.5}"#, "factor must be from 1"),
        (r#"{"mode": "jitter"}"#, "full-jitter"),
        (
            r#"{"max_retries": 3}"#,
            "`max_attempts: 4`, which counts the first",
        ),
        (r#"{"attempts": 3}"#, "libraries differ"),
        (r#"{"initialBackoff": ".01s"}"#, "`base: 10ms` at line 1"),
        (r#"{"retries": {"total": 3}}"#, "write `max_attempts`,"),
        (r#"{"colour": 3}"#, "expected one of `mode`"),
    ] {
        let error = load(json).unwrap_err();
        assert!(error.contains(hint), "{json}: {error}");
    }
}

#[test]
fn a_share_out_of_range_is_refused_in_code_too() {
    for share in [
        Share::ratio(30.0),
        Share::percent(-1.0),
        Share::percent(f64::NAN),
    ] {
        let error = Settings::new()
            .budget(Budget::ratio(share))
            .build()
            .unwrap_err();
        assert_eq!(error.key(), "budget.percent");
    }
}

#[test]
fn a_refused_update_changes_nothing() {
    let policy = Policy::default();
    let before = policy.settings();
    assert!(
        policy
            .update(&Settings::new().cap(secs(1)).factor(f64::NAN))
            .is_err()
    );
    assert_eq!(policy.settings(), before);
}
