//! The grid, the advice and `index.html`.

use std::fs;

use stormbreak_measure::summary::Summary;
use stormbreak_report::Overview;

fn overview(scenarios: &[&str], modes: &str, change: fn(&mut Summary)) -> Overview {
    let modes: Vec<String> = modes.split(',').map(str::to_owned).collect();
    let mut overview = Overview::default();
    for name in scenarios {
        let scenario = stormbreak_scenario::builtin(name).unwrap();
        let lanes = scenario.lanes(&modes, None).unwrap();
        let mut summary = stormbreak_sim::compare(&scenario, &lanes, 1, 1)
            .unwrap()
            .summary;
        change(&mut summary);
        overview.add(&scenario, &summary);
    }
    overview
}

fn text(scenarios: &[&str], modes: &str, change: fn(&mut Summary)) -> String {
    let text = overview(scenarios, modes, change).to_string();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in: {text}");
    }
}

#[test]
fn the_advice_follows_the_figures() {
    let modes = "none,full-jitter,token-bucket,adaptive";
    let all = text(&["flaky", "herd", "storm"], modes, |_| {});
    let code = ".mode(stormbreak::Mode::Adaptive) .max_attempts(4)";
    assert_says(
        &all,
        &[
            "use adaptive",
            "DOWN 16%",
            "refill (the library's default)",
            code,
        ],
    );

    // Recovery comes before success, and where it loses is said.
    let budgets = text(&["outage", "storm"], "full-jitter,token-bucket", |_| {});
    assert_says(
        &budgets,
        &["use token-bucket", "beaten by full-jitter on outage"],
    );
    assert_says(
        &text(&["herd"], "none,exponential", |_| {}),
        &["use exponential"],
    );
}

#[test]
fn of_modes_that_are_level_a_guarded_one_is_advised() {
    assert_says(
        &text(&["flaky"], "immediate,token-bucket", |_| {}),
        &["use token-bucket"],
    );
    assert_says(
        &text(&["flaky"], "none,immediate", |_| {}),
        &["use immediate", "no budget and no gate"],
    );
}

#[test]
fn there_is_no_advice_from_bad_modes_from_one_or_from_an_unsound_run() {
    for (modes, change, why) in [
        (
            "immediate,full-jitter",
            (|_| {}) as fn(&mut Summary),
            "stayed down",
        ),
        ("adaptive", |_| {}, "two modes"),
        (
            "none,adaptive",
            |it| it.modes[0].soundness.sound = false,
            "could not keep up",
        ),
    ] {
        let text = text(&["storm"], modes, change);
        assert_says(&text, &["no advice", why]);
        assert!(!text.contains("Settings::new"), "{text}");
    }
}

#[test]
fn settings_that_no_preset_has_are_given_in_full() {
    let text = text(&["storm"], "full-jitter,token-bucket", |summary| {
        summary.modes[1].policy.as_mut().unwrap()["budget"]["capacity"] = 77.into();
    });
    assert_says(&text, &["As a settings file", r#""capacity":77"#]);
}

#[test]
fn the_index_leads_to_every_report_and_replaces_only_its_own() {
    let out = tempfile::tempdir().unwrap();
    fs::create_dir_all(out.path().join("sim/a b")).unwrap();
    fs::write(out.path().join("sim/a b/report.html"), "").unwrap();
    let overview = overview(&["flaky"], "none,full-jitter", |it| {
        it.modes[1].name = "<b>".into()
    });
    overview.write_index(out.path()).unwrap();
    let index = overview.write_index(out.path()).unwrap().unwrap();
    let page = fs::read_to_string(&index).unwrap();
    assert_says(
        &page,
        &[
            "\"flaky/report.html\"",
            "\"sim/a%20b/report.html\"",
            "use &lt;b&gt;",
        ],
    );
    assert!(!page.contains("<b>"));

    fs::write(&index, "theirs").unwrap();
    assert_eq!(overview.write_index(out.path()).unwrap(), None);
    assert_eq!(fs::read_to_string(&index).unwrap(), "theirs");
}
