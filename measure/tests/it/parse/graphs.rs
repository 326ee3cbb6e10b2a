//! Logs of several services: whole, in part, and not to be trusted.

use stormbreak_measure::parse::{HOP_POLICY_BYTES, HOPS, PARTIES};
use stormbreak_measure::{DisturbanceKind, Outline};

use super::*;

const CHAIN: [&str; 4] = ["web", "orders", "payments", "db"];

fn on(from: Option<&str>, to: &str, line: String) -> String {
    let fields = format!(r#""version":2,"hop":{}"#, json!([from, to]));
    line.replace(r#""version":1"#, &fields)
}

fn service(index: usize, count: usize, name: &str) -> String {
    line(
        0,
        "service",
        json!({"index": index, "count": count, "name": name}),
    )
}

fn hop(index: usize, count: usize, from: &str, to: &str) -> String {
    let fields = json!({
        "index": index, "count": count, "from": from, "to": to, "from_client": from == "web",
        "times": 1, "share": 1.0,
    });
    line(0, "hop", fields)
}

fn outline() -> Vec<String> {
    let of = |it: usize| {
        [
            service(it, 3, CHAIN[it + 1]),
            hop(it, 3, CHAIN[it], CHAIN[it + 1]),
        ]
    };
    (0..3).flat_map(of).collect()
}

/// The traffic in the log of each of `parties`, after one call of which every hop fails twice.
fn traffic(parties: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    for (depth, ends) in CHAIN.windows(2).enumerate() {
        let on = |line| on(Some(ends[0]), ends[1], line);
        for ms in 0..1 << depth {
            if parties.contains(&ends[0]) {
                lines.push(on(call(ms, 90, "a", 2, "failure")));
            }
            if parties.contains(&ends[1]) {
                lines.extend([1, 2].map(|attempt| on(request(ms, "a", Some(attempt), "failure"))));
            }
        }
    }
    lines
}

fn requests(mode: &ModeSummary) -> Vec<(&str, Option<f64>)> {
    (mode.services.iter().map(|it| (&*it.name, it.requests))).collect()
}

fn calls(mode: &ModeSummary) -> Vec<(&str, Option<f64>)> {
    mode.hops.iter().map(|it| (&*it.from, it.calls)).collect()
}

fn assert_keeps_its_promises(Outline { services, hops }: &Outline) {
    assert!(hops.is_sorted_by_key(|hop| hop.caller.is_some()));
    for hop in hops {
        assert!(hop.to < services.len());
        assert!(hop.caller.is_none_or(|it| services[it].name == hop.from));
    }
}

#[test]
fn the_version_2_sample_gives_its_figures() {
    let parsed = parse_files(&[include_str!("../../samples/log-v2.jsonl")]).unwrap();
    assert_eq!((parsed.events, parsed.skipped_lines), (93, 0));
    let mode = &parsed.results.summary.modes[0];
    assert_eq!(
        requests(mode),
        [
            ("orders", Some(8.0)),
            ("db", Some(12.0)),
            ("mail", Some(5.0))
        ]
    );
    assert_eq!(
        calls(mode),
        [
            ("web", Some(7.0)),
            ("orders", Some(8.0)),
            ("orders", Some(3.0))
        ]
    );
    assert_eq!(mode.services[1].wasted_share, Some(1.0 / 12.0));
    assert_eq!(mode.worst_amplification, Some(12.0 / 7.0));
    assert_eq!(parsed.results.frame.disturbances.len(), 2);
}

#[test]
fn every_log_together_gives_each_hop_and_service_in_any_order() {
    let idle = line(
        0,
        "service",
        json!({"lane": "idle", "index": 0, "count": 1, "name": "x"}),
    );
    let mut lines = [outline(), traffic(&CHAIN), outline(), vec![idle]].concat();
    let mode = only_mode(&lines);
    assert_eq!((mode.calls, mode.attempts), (Some(1.0), Some(2.0)));
    assert_eq!(
        requests(&mode),
        [
            ("orders", Some(2.0)),
            ("payments", Some(4.0)),
            ("db", Some(8.0))
        ]
    );
    assert_eq!(
        calls(&mode),
        [
            ("web", Some(1.0)),
            ("orders", Some(2.0)),
            ("payments", Some(4.0))
        ]
    );
    assert_eq!(mode.worst_amplification, Some(8.0));
    assert_eq!(parse(&lines).unwrap().results.warnings, [""; 0]);
    lines.reverse();
    assert_eq!(only_mode(&lines), mode);
}

#[test]
fn any_part_of_the_logs_gives_the_true_figure_or_none() {
    let whole = only_mode(&[outline(), traffic(&CHAIN)].concat());
    for (chosen, told) in (1..16).flat_map(|it| [0, 3, 6].map(|told| (it, told))) {
        let parties = (0..4)
            .filter(|it| chosen >> it & 1 == 1)
            .map(|it| CHAIN[it]);
        let parties: Vec<&str> = parties.collect();
        let lines = [&outline()[..told], &traffic(&parties)].concat();
        let results = parse(&lines).unwrap().results;
        let (mode, case) = (&results.summary.modes[0], format!("{parties:?} {told}"));
        assert_keeps_its_promises(&results.series[0].outline);
        for figures in [requests, calls] {
            for (name, figure) in figures(mode) {
                let truth = figures(&whole).into_iter().find(|it| it.0 == name);
                let truth = truth.filter(|_| parties.contains(&name));
                assert_eq!(figure, truth.and_then(|it| it.1), "{name} in {case}");
            }
        }
        let knows_clients = parties.contains(&"web") || (parties.contains(&"orders") && told > 0);
        assert_eq!(mode.attempts, knows_clients.then_some(2.0), "{case}");
        let is_whole = parties.len() == 4 && told == 6;
        assert_eq!(mode.worst_amplification.is_some(), is_whole, "{case}");
        let has_every_service = parties.ends_with(&CHAIN[1..]) && told == 6;
        assert_eq!(results.warnings.is_empty(), has_every_service, "{case}");
    }
}

#[test]
fn a_missing_log_is_told_apart_from_a_service_that_had_no_requests() {
    let stopped_at_orders = traffic(&CHAIN).into_iter().take(3).collect();
    let mode = only_mode(&[outline(), stopped_at_orders].concat());
    assert_eq!(
        requests(&mode)[1..],
        [("payments", Some(0.0)), ("db", Some(0.0))]
    );
    assert_eq!(mode.worst_amplification, Some(2.0));

    let results = parse(&[outline(), traffic(&["web", "orders"])].concat())
        .unwrap()
        .results;
    assert!(results.warnings[0].contains("no requests to payments or to 1 other service"));
}

#[test]
fn a_stranger_has_a_hop_of_its_own() {
    let curl = on(None, "db", request(5, "a", None, "success"));
    let mode = only_mode(&[outline(), traffic(&CHAIN), vec![curl]].concat());
    assert_eq!(calls(&mode)[..2], [("web", Some(1.0)), ("(unknown)", None)]);
    assert_eq!(requests(&mode)[2], ("db", Some(9.0)));
    assert_eq!((mode.clients.len(), mode.worst_amplification), (1, None));
}

#[test]
fn a_disturbance_keeps_its_service_and_ends_only_with_its_own_end() {
    let faults = vec![
        line(10, "disturbance", json!({"service": "db", "workers": 2})),
        line(
            20,
            "disturbance",
            json!({"service": "orders", "delay_us": 7}),
        ),
        line(30, "disturbance_end", json!({"service": "orders"})),
        line(40, "disturbance_end", json!({"service": "db"})),
    ];
    let late = on(Some("web"), "orders", call(50, 60, "a", 1, "success"));
    let results = parse(&[traffic(&CHAIN), faults, vec![late]].concat())
        .unwrap()
        .results;
    let found: Vec<_> = (results.frame.disturbances.iter())
        .map(|it| (it.service.as_deref(), it.to.as_millis(), it.kind))
        .collect();
    let delay = DisturbanceKind::Delay(std::time::Duration::from_micros(7));
    assert_eq!(
        found,
        [
            (Some("db"), 40, DisturbanceKind::Workers(2)),
            (Some("orders"), 30, delay)
        ]
    );
}

#[test]
fn one_backends_lines_stay_apart_from_a_graphs() {
    assert_eq!(only_mode(&[both(), outline()].concat()), only_mode(&both()));
    let lines = [
        outline(),
        traffic(&CHAIN),
        vec![request(0, "a", None, "success")],
    ]
    .concat();
    let results = parse(&lines).unwrap().results;
    assert_eq!(
        requests(&results.summary.modes[0])[3],
        ("backend", Some(1.0))
    );
    assert!(results.warnings[0].contains("more than one run"));
}

#[test]
fn an_outline_that_no_scenario_could_have_is_drawn_but_not_relied_on() {
    let mut lines = traffic(&CHAIN);
    lines.extend((0..3).map(|it| service(it, 3, CHAIN[it + 1])));
    // The client's hop comes last, after thousands that go round in a circle.
    let count = 3_000;
    lines.extend((0..count).map(|it| match count - 1 - it {
        depth @ 0..3 => hop(it, count, CHAIN[depth], CHAIN[depth + 1]),
        _ => hop(it, count, "db", "db"),
    }));
    let results = parse(&lines).unwrap().results;
    assert_keeps_its_promises(&results.series[0].outline);
    let mode = &results.summary.modes[0];
    assert_eq!((mode.calls, mode.worst_amplification), (Some(1.0), None));
    assert_eq!(mode.hops.len(), 4);
}

#[test]
fn names_hops_and_policies_are_bounded() {
    let refusal = |lines: Vec<String>| parse(&lines).unwrap_err().to_string();
    let between = |from: usize, to: usize| {
        on(
            Some(&from.to_string()),
            &to.to_string(),
            request(0, "a", None, "success"),
        )
    };
    let parties = (0..=PARTIES).map(|it| between(it, it)).collect();
    assert!(refusal(parties).contains("one client or service more than the limit of 2000"));
    let hops = (0..=HOPS).map(|it| between(it / 100, it % 100)).collect();
    assert!(refusal(hops).contains("one hop more than the limit of 7000"));
    assert!(refusal(vec![service(1_000, 1_001, "x")]).contains("one service more"));
    let policy = format!(r#","policy":"{}"}}"#, "x".repeat(HOP_POLICY_BYTES));
    assert!(refusal(vec![hop(0, 1, "a", "b").replace('}', &policy)]).contains("policy is over"));
}

#[test]
fn a_line_that_is_its_writers_own_wins_over_a_later_copy() {
    let first_hop = |ms, own: bool, attempts: u32| {
        let fields = json!({
            "lane": "a", "index": 0, "count": 1, "from": "web", "to": "orders", "from_client": true,
            "times": 1, "share": 1.0, "own": own, "policy": {"max_attempts": attempts},
        });
        line(ms, "hop", fields)
    };
    let told = vec![
        first_hop(0, true, 1),
        first_hop(50, true, 2),
        first_hop(80, false, 3),
    ];
    let mut lines = [told, traffic(&CHAIN)].concat();
    for _ in 0..2 {
        let results = parse_files(&[&lines.join("\n")]).unwrap().results;
        let policy = &results.summary.modes[0].hops[0].policy;
        assert_eq!(*policy, Some(json!({"max_attempts": 2})));
        assert!(
            results
                .warnings
                .iter()
                .any(|it| it.contains("settings changed"))
        );
        lines.reverse();
    }
}
