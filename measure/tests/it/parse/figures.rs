//! What each kind of log can show.

use std::time::Duration;

use super::*;

#[test]
fn both_agents_logs_give_every_figure_and_are_not_summed() {
    let mode = only_mode(&both());
    assert_eq!((mode.calls, mode.succeeded), (Some(120.0), Some(100.0)));
    assert_eq!(
        (mode.attempts, mode.most_attempts),
        (Some(140.0), Some(2.0))
    );
    assert_eq!(
        (mode.peak_rps, mode.peak_retries_100ms),
        (Some(20.0), Some(1.0))
    );
    assert_eq!(mode.peak_queue_depth, Some(3.0));
    assert_eq!(mode.fault_success_rate, Some(0.0));
    assert_eq!((mode.recovered, mode.recovery_s), (Some(true), Some(0.0)));
    assert_eq!(mode.latency_ms.p99, Some(5.0));
    assert_eq!(mode.failure_latency_ms.p50, Some(55.0));
    assert_eq!(mode.stop_reasons["attempts_exhausted"], 20.0);
    assert_eq!(mode.policy, Some(json!({"max_attempts": 2})));

    let results = parse(&both()).unwrap().results;
    assert_eq!(
        (&*results.summary.scenario, results.summary.seed),
        ("sample", Some(7))
    );
    assert_eq!(results.frame.disturbances.len(), 1);
    assert_eq!(results.warnings, [""; 0]);
    assert_eq!(results.series[0].waits.as_slice()[45].0[0], 20);
}

#[test]
fn one_agents_log_shows_what_it_can() {
    let (caller, backend) = logs("zebra", 0);
    let mode = only_mode(&caller);
    assert_eq!((mode.attempts, mode.succeeded), (Some(140.0), Some(100.0)));
    assert_eq!((mode.peak_rps, mode.peak_queue_depth), (None, None));
    assert_eq!(
        (mode.services[0].requests, mode.worst_amplification),
        (None, None)
    );

    let mode = only_mode(&backend);
    assert_eq!((mode.attempts, mode.calls), (Some(140.0), Some(120.0)));
    assert_eq!(mode.peak_rps, Some(20.0));
    assert_eq!((mode.succeeded, mode.latency_ms.p50), (None, None));

    for lines in [caller, backend] {
        let series = parse(&lines).unwrap().results.series.remove(0);
        let whole = series.timeline.regrouped(series.timeline.span()).as_slice()[0];
        assert_eq!((whole.first_attempts, whole.retries), (120, 20));
        assert_eq!((whole.successes, whole.failures), (100, 40));
    }
}

#[test]
fn work_is_wasted_only_on_requests_that_were_seen_through() {
    let abandoned = |outcome| request(0, "a", None, outcome).replace('}', r#","abandoned":true}"#);
    let mut lines = ["success", "dropped"].map(abandoned).to_vec();
    let heard = [
        "success",
        "success",
        "failure",
        "queue_full",
        "rate_limited",
    ];
    lines.extend(heard.map(|outcome| request(0, "a", None, outcome)));
    let backend = only_mode(&lines).services.remove(0);
    assert_eq!(
        (backend.requests, backend.wasted_share),
        (Some(7.0), Some(0.25))
    );
}

#[test]
fn a_foreign_client_shows_as_requests() {
    let lines = [0, 300, 1_200].map(|ms| request(ms, "default", None, "failure"));
    let mode = only_mode(&lines);
    assert_eq!((mode.attempts, mode.peak_rps), (Some(3.0), Some(2.0)));
    assert_eq!((mode.calls, mode.amplification), (None, None));
}

#[test]
fn each_lane_counts_from_its_own_start_and_stands_in_the_runs_order() {
    let (early, late) = (logs("none", 0), logs("zebra", 2_345));
    let results = parse(&[early.0, early.1, late.0, late.1].concat())
        .unwrap()
        .results;
    let [zebra, mut none] = results.summary.modes.try_into().unwrap();
    assert_eq!(std::mem::replace(&mut none.name, "zebra".into()), "none");
    assert_eq!(zebra, none);
    assert_eq!(results.series[0], results.series[1]);
}

#[test]
fn standalone_agents_need_no_run_line() {
    let is_traffic = |line: &String| !line.contains(r#""run""#) && !line.contains("disturbance");
    let mut lines: Vec<String> = both().into_iter().filter(is_traffic).collect();
    lines.extend([
        line(-9_000, "disturbance", json!({"slowdown": 2.0})),
        line(-8_000, "disturbance_end", json!({})),
        line(2_000, "disturbance", json!({"failure_rate": 1.0})),
        line(4_000, "disturbance_end", json!({})),
        line(60_000, "disturbance", json!({"failure_rate": 1.0})),
    ]);
    assert_eq!(only_mode(&lines), only_mode(&both()));
    let results = parse(&lines).unwrap().results;
    assert_eq!(
        (&*results.summary.scenario, results.summary.seed),
        ("log", None)
    );
    let [outage] = results.frame.disturbances.try_into().unwrap();
    assert_eq!(
        outage.from..outage.to,
        Duration::from_secs(2)..Duration::from_secs(4)
    );
}

#[test]
fn calls_that_agent_a_could_not_make_are_left_out_and_reported() {
    let lines = [both(), vec![call(500, 501, "zebra", 1, "local")]].concat();
    assert!(!only_mode(&lines).soundness.sound);
    assert!(parse(&lines).unwrap().results.warnings[0].contains("leave out 1 call"));
    // Outside a scenario's run, stopping an agent loses calls too.
    let alone = |mut lines: Vec<String>| {
        lines.retain(|line| !line.contains(r#""run""#));
        only_mode(&lines)
    };
    assert_eq!(alone(lines), alone(both()));
}

#[test]
fn warns_of_logs_that_do_not_belong_together() {
    let warnings = |extra: Vec<String>| parse(&[both(), extra].concat()).unwrap().results.warnings;
    let again = logs("zebra", 60_000);
    assert!(warnings([again.0, again.1].concat())[0].contains("more than one run"));
    assert!(warnings(logs("zebra", 0).1)[0].contains("made 140 attempts, but agent_b logged 280"));
    let change = line(5_000, "policy", json!({"lane": "zebra", "policy": {}}));
    assert!(warnings(vec![change])[0].contains("settings changed"));
    assert_eq!(
        warnings(vec![line(1, "note", json!({"message": "late"}))]),
        ["late"]
    );
}

#[test]
fn a_misspelt_hop_is_skipped_and_a_hop_means_nothing_in_version_1() {
    let with = |fields: &str| -> Vec<String> {
        let lines = both().into_iter();
        lines
            .map(|line| line.replace(r#""version":1"#, fields))
            .collect()
    };
    let misspelt = with(r#""version":2,"hop":"orders""#);
    assert_eq!(only_mode(&[both(), misspelt].concat()), only_mode(&both()));

    for fields in [
        r#""version":1,"hop":3"#,
        r#""version":1,"hop":["a","b"]"#,
        r#""version":2"#,
    ] {
        assert_eq!(only_mode(&with(fields)), only_mode(&both()), "{fields}");
    }
}
