//! A bad scenario is refused with the file, the line and what to do about it.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use stormbreak_scenario::{Arrivals, bounds, builtin, builtin_names, load, parse};

use crate::{SAMPLE, sample_with};

fn refusal(yaml: &str) -> String {
    let error = parse(yaml, "test.yaml", &[]).expect_err(yaml);
    error.to_string()
}

/// Each case changes the sample in one place, and gives the line and words of the error.
#[track_caller]
fn assert_refused(cases: &[(&str, &str, u32, &str)]) {
    for (from, to, line, words) in cases {
        let error = refusal(&SAMPLE.replacen(from, to, 1));
        let is_right = error.starts_with(&format!("test.yaml:{line}: ")) && error.contains(words);
        assert!(is_right, "`{to}` gave: {error}");
    }
}

#[test]
#[rustfmt::skip]
fn a_typo_gets_a_suggestion() {
    assert_refused(&[
        ("duration:", "duraton:", 5, "did you mean `duration`?"),
        ("workers: 8", "Workers: 8", 7, "did you mean `workers`?"),
        ("lognormal", "log-normal", 10, "did you mean `lognormal`?"),
        ("median:", "medain:", 11, "did you mean `median`?"),
        ("order: lifo", "order: fresh_first", 15, "did you mean `fresh-first`?"),
        ("times: 2", "time: 2", 26, "did you mean `times`?"),
        ("mode: immediate", "mode: imediate", 29, "did you mean `immediate`?"),
        ("attempt_timeout", "attempt_time", 36, "did you mean `attempt_timeout`?"),
        ("No_Retry", "full-jiter", 39, "did you mean `full-jitter`?"),
        ("percent: 10", "precent: 10", 44, "did you mean `percent`?"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_value_of_the_wrong_form_gets_the_right_one() {
    assert_refused(&[
        ("1.5m", "90", 5, "needs a unit, such as 90s"),
        ("median: 20ms", "median: 20", 11, "needs a unit"),
        ("cap: 2s", "cap: -2s", 35, "not a duration"),
        ("1%", "30", 13, "write 0.3 or 30%"),
        ("failure_rate: 0.5", "failure_rate: 150%", 19, "from 0% to 100%"),
        ("workers: 8", "workers: 0", 7, "at least 1"),
        ("workers: 8", "workers: -1", 7, "a whole number"),
        ("workers: 16", "workers: 0", 46, "at least 1"),
        ("rate: 120", "rate: 120/s", 23, "a number with no unit"),
        ("rate: 120", "rate: '120'", 23, "remove the quotes"),
        ("rate: 120", "rate: .inf", 23, "inf"),
        ("max_attempts: 4", "max_attempts: 0", 32, "at least 1"),
        ("max_attempts: 2", "max_attempts: 0", 43, "at least 1"),
        ("shared_policy: true", "shared_policy: maybe", 30, "true or false"),
        ("version: 1", "version: 2\nhops: []", 2, "version 2"),
        ("duration: 1.5m", "", 1, "missing key `duration`"),
        ("  queue: 200", "\tqueue: 200", 8, "tab"),
    ]);
}

#[test]
#[rustfmt::skip]
fn settings_that_contradict_or_overlap_are_refused() {
    assert_refused(&[
        ("queue: 200", "workers: 9", 8, "duplicate"),
        ("p99: 200ms", "p99: 200ms\n    sigma: 1", 9, "keep one"),
        ("p99: 200ms", "p99: 2ms", 9, "at least `median`"),
        ("mean: 10ms", "value: 10ms", 48, "takes `mean`"),
        ("to: 20s", "to: 10s", 18, "not after `from`"),
        (", slowdown: 3", "", 20, "add `failure_rate`, `slowdown`, `workers` or `delay`"),
        ("slowdown: 3", "failure_rate: 1", 20, "overlaps faults[0] from 15s to 20s"),
        ("times: 2}", "times: 2}\n      - {from: 39s, to: 50s, times: 3}", 27, "overlaps"),
        ("name: cron", "name: cron\n    rate: 5", 29, "not both"),
        ("name: cron", "name: web", 27, "two clients are named `web`"),
        ("    rate: 120\n", "", 22, "add `rate`, `curve`, `bursts` or `loop`"),
        ("count: 3", "count: 4", 28, "raise `duration` or lower `count`"),
        (", every: 30s", "", 28, "`every: 100ms`"),
        ("name: dirb", "name: none", 52, "listed twice"),
        ("factor: 3", "mode: none", 34, "unknown key `mode`"),
    ]);
}

#[test]
#[rustfmt::skip]
fn each_limit_is_named_when_it_is_passed() {
    assert_refused(&[
        ("1.5m", "32days", 5, "limit of 2678400s"),
        ("rate: 120", "rate: 1e7", 23, "limit is 1000000 calls a second"),
        ("times: 2", "times: 1e5", 26, "limit of 1000000 calls a second"),
        ("size: 50", "size: 2000000", 28, "limit is 1000000 calls in flight"),
        ("instances: 4", "instances: 200000", 24, "100000"),
    ]);
    let endless = refusal("{duration: 1day, clients: [{rate: 1e6}]}");
    assert!(endless.contains("the limit is 1000000000;"), "{endless}");

    let deep = refusal(&format!("about: {}{}", "[".repeat(50_000), "]".repeat(50_000)));
    assert!(deep.contains("limit"), "{deep}");
    let aliased = refusal(&format!("a: &a 1\nb: [{}]", "*a, ".repeat(2_000)));
    assert!(aliased.contains("limit of 1000 aliases"), "{aliased}");
    let mut bomb = "k0: &k0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..10 {
        bomb += &format!("k{level}: &k{level} [{}]\n", format!("*k{}, ", level - 1).repeat(9));
    }
    assert!(refusal(&bomb).contains("with its aliases expanded"));

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "#".repeat(bounds::FILE_BYTES + 1)).unwrap();
    let large = load(file.path().to_str().unwrap(), &[]).unwrap_err();
    assert!(large.to_string().contains("the limit is 1 MiB"), "{large}");
}

#[test]
fn a_setting_with_no_effect_is_pointed_out() {
    for name in builtin_names() {
        assert_eq!(builtin(name).unwrap().idle_settings(), [""; 0], "{name}");
    }
    for (set, words) in [
        (
            "policy.base=3s",
            "policy.base (3s) is above policy.cap (2s)",
        ),
        ("policy.deadline=100ms", "policy.attempt_timeout (500ms)"),
        ("backend.workers=null", "backend.queue"),
        (
            "clients.web.spikes.0={from: 2m, to: 3m, times: 2}",
            "a spike of `web`",
        ),
    ] {
        let idle = sample_with(&[set]).unwrap().idle_settings();
        assert!(idle.len() == 1 && idle[0].starts_with(words), "{idle:?}");
    }
}

#[test]
fn a_scenario_that_is_not_there_is_named() {
    let missing = |name| load(name, &[]).unwrap_err().to_string();
    assert!(missing("metastabel").contains("did you mean `metastable`?"));
    assert!(missing("no/such.yaml").starts_with("cannot read no/such.yaml: "));
    assert_eq!(refusal("# nothing\n"), "test.yaml is empty");
}

#[test]
fn an_error_never_passes_control_characters_to_the_terminal() {
    let error = refusal(r#"{"\e[2J": 1}"#);
    assert!(
        error.contains(r"\u{1b}[2J") && !error.contains('\x1b'),
        "{error}"
    );
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_damaged_file_is_refused_by_name_or_else_usable(
        at in 0..SAMPLE.chars().count(),
        removed in 0..12_usize,
        inserted in r#"[-:{}\[\],&*!|>'"%#\n\t .0-9ems]{0,4}"#,
    ) {
        let mut text: Vec<char> = SAMPLE.chars().collect();
        text.splice(at..text.len().min(at + removed), inserted.chars());
        match parse(&String::from_iter(text), "test.yaml", &[]) {
            Err(error) => prop_assert!(error.to_string().starts_with("test.yaml:")),
            Ok(scenario) => {
                prop_assert!(Arrivals::new(&scenario.topology(), 1).next().is_some());
                for lane in scenario.lanes(&[], None)? {
                    stormbreak_scenario::Policies::new(&lane)?;
                }
            }
        }
    }
}
