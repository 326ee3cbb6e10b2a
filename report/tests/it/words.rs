use std::time::Duration;

use serde_json::{Value, json};
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{Engine, ModeSummary, Summary};
use stormbreak_measure::{Disturbance, DisturbanceKind, Frame};
use stormbreak_report::words::{lessons, verdict};

fn mode(name: &str, figures: Value) -> ModeSummary {
    let mut mode = json!(ModeSummary::default());
    mode["name"] = name.into();
    (mode.as_object_mut().unwrap()).extend(figures.as_object().unwrap().clone());
    serde_json::from_value(mode).unwrap()
}

/// The lessons of a run with a 10 s outage.
fn lessons_of(exponential: Value, full_jitter: Value) -> Vec<String> {
    let modes = vec![
        mode("exponential", exponential),
        mode("full-jitter", full_jitter),
    ];
    let outage = Disturbance {
        from: Duration::ZERO,
        to: Duration::from_secs(10),
        kind: DisturbanceKind::Failures(1.0),
        service: None,
    };
    lessons(&Results {
        summary: Summary::new("test", Engine::Sim, None, modes),
        about: None,
        frame: Frame {
            disturbances: vec![outage],
            ..Frame::default()
        },
        series: Vec::new(),
        warnings: Vec::new(),
    })
}

#[test]
fn a_verdict_leads_with_recovery() {
    for (recovered, share, seconds, lead) in [
        (json!(false), 0.0, None, "never recovered: "),
        (json!(false), 0.4, None, "recovered in only 40% of runs: "),
        (json!(true), 1.0, Some(7), "recovered after 7 s: "),
        (json!(true), 1.0, Some(0), "recovered at once: "),
        (json!(null), 0.0, None, ""),
    ] {
        let figures = json!({
            "amplification": 2.64, "success_rate": 0.18,
            "recovered": recovered, "recovered_share": share, "recovery_s": seconds,
        });
        let expected = format!("{lead}2.6× load, 18% of calls succeeded");
        assert_eq!(verdict(&mode("a", figures)), expected);
    }
    let foreign = mode("default", json!({"attempts": 1200, "peak_rps": 40}));
    assert_eq!(
        verdict(&foreign),
        "1,200 requests, at most 40 in one second"
    );
}

#[test]
fn a_herd_shows_the_gain_its_time_scale_and_its_price() {
    let [gain, scale, price] = lessons_of(
        json!({"peak_retries_100ms": 500, "peak_rps": 500, "success_rate": 1}),
        json!({
            "peak_retries_100ms": 86, "peak_rps": 1130, "success_rate": 0.19,
            "failure_latency_ms": {"p50": 6700},
        }),
    )
    .try_into()
    .unwrap();
    assert!(gain.contains("86 retries under full-jitter and 500") && !gain.contains("saved"));
    assert!(scale.contains("whole second held 1,130"));
    assert!(price.contains("19% succeeded") && price.contains("after about 6.7 s"));
}

#[test]
fn chance_is_not_taken_for_a_gain() {
    let peak = |retries| json!({"peak_retries_100ms": retries});
    let [lesson] = lessons_of(peak(13), peak(7)).try_into().unwrap();
    assert!(lesson.starts_with("Jitter made no clear dent"));
    assert_eq!(lessons_of(peak(0), peak(0)), [""; 0]);
}

#[test]
fn backoff_is_blamed_only_if_none_of_it_recovered() {
    let share = |share| json!({"recovered": false, "recovered_share": share});
    let [lesson] = lessons_of(share(0.0), share(0.0)).try_into().unwrap();
    assert!(lesson.contains("exponential and full-jitter stayed down"));
    assert_eq!(lessons_of(share(0.0), share(0.5)), [""; 0]);
}
