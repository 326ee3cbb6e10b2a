use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use stormbreak_measure::HopOutline;
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{ModeSummary, ServiceSummary};
use stormbreak_report::folder::Folder;
use stormbreak_report::words::{lessons, verdict};
use stormbreak_report::{Findings, terminal};
use stormbreak_scenario::{Scenario, builtin, parse};

const MODES: &[&str] = &["none", "full-jitter", "token-bucket"];

fn simulate(scenario: &Scenario, modes: &[&str]) -> Results {
    let modes: Vec<String> = modes.iter().map(|&mode| mode.to_owned()).collect();
    stormbreak_sim::compare(scenario, &scenario.lanes(&modes, None).unwrap(), 1, 1).unwrap()
}

/// 30 s of 50 calls a second to `a`, with `keys` laid over that.
fn scenario(keys: Value) -> Scenario {
    let mut file = json!({
        "version": 1, "name": "test", "duration": "30s",
        "clients": [{"name": "web", "rate": 50, "to": "a"}],
        "policy": {"max_attempts": 3, "base": "20ms", "attempt_timeout": "1s", "deadline": "4s"},
    });
    (file.as_object_mut().unwrap()).extend(keys.as_object().unwrap().clone());
    parse(&file.to_string(), "test", &[]).unwrap()
}

/// A service that takes 10 ms and calls `callees`.
fn service(name: &str, callees: &[&str], keys: Value) -> Value {
    let mut service = json!({
        "name": name, "service_time": {"kind": "exponential", "mean": "10ms"},
        "calls": callees.iter().map(|to| json!({"to": to})).collect::<Value>(),
    });
    (service.as_object_mut().unwrap()).extend(keys.as_object().unwrap().clone());
    service
}

/// a → b → c, each with its own keys.
fn chain([a, b, c]: [Value; 3]) -> Value {
    json!([
        service("a", &["b"], a),
        service("b", &["c"], b),
        service("c", &[], c)
    ])
}

fn fault(service: &str, key: &str, value: Value) -> Value {
    json!([{"service": service, "from": "10s", "to": "20s", key: value}])
}

/// What fell, which must be the same if nobody says where the faults were. Only when may differ.
fn fall(scenario: &Scenario) -> String {
    let mut results = simulate(scenario, MODES);
    let told = Findings::of(&results).fall.unwrap();
    results.frame.disturbances.clear();
    let undated = |text: &str| text.replace(|it: char| it.is_ascii_digit() || it == '.', "");
    assert_eq!(
        undated(&Findings::of(&results).fall.unwrap()),
        undated(&told)
    );
    told
}

fn write(results: &Results, path: &Path) -> String {
    let mut folder = Folder::open(path).unwrap();
    stormbreak_report::write(results, &mut folder).unwrap();
    folder.commit().unwrap();
    fs::read_to_string(path.join("report.html")).unwrap()
}

#[test]
fn the_cause_is_named_and_not_its_victims() {
    for (name, cause, how) in [
        ("layers", "db", "100% of attempts on it failed"),
        ("cascade", "db", "it was overloaded"),
        ("bystander", "reviews", "Then shop ran out of workers"),
        ("fan-out", "shard", "of attempts on it failed"),
        ("routes", "reports", "it was overloaded"),
    ] {
        let told = fall(&builtin(name).unwrap());
        let lead = format!("{cause} fell first in every mode, at about 1");
        assert!(told.starts_with(&lead) && told.contains(how), "{told}");
    }
}

#[test]
fn a_slow_callee_is_blamed_though_only_its_callers_time_out() {
    let patient = |to| json!({"calls": [{"to": to, "policy": {"attempt_timeout": "20s", "deadline": "20s"}}]});
    let services = chain([patient("b"), patient("c"), json!({})]);
    let faults = fault("c", "delay", "3s".into());
    let told = fall(&scenario(json!({"services": services, "faults": faults})));
    assert!(
        told.starts_with("c fell first in every mode, at about 10 s: it answered too slowly"),
        "{told}"
    );
}

#[test]
fn a_callee_is_not_blamed_for_its_callers_trouble() {
    let dropping = |workers: u32| json!({"abandoned": "drop", "workers": workers, "queue": 500});
    for (key, value, how) in [
        ("failure_rate", json!(0.5), "of attempts on it failed"),
        ("slowdown", json!(30), "it was overloaded"),
        ("workers", json!(1), "it was overloaded"),
    ] {
        let slow =
            json!({"service_time": {"kind": "constant", "value": "60ms"}, "failure_rate": 0.01});
        let services = chain([json!({"abandoned": "drop"}), dropping(10), slow]);
        let told = fall(&scenario(
            json!({"services": services, "faults": fault("b", key, value)}),
        ));
        assert!(
            told.starts_with("b fell first in every mode") && told.contains(how),
            "{key}: {told}"
        );
    }
}

#[test]
fn overload_that_follows_an_outage_is_not_taken_for_its_cause() {
    let services = chain([json!({}), json!({}), json!({"workers": 2, "queue": 200})]);
    let faults = fault("c", "failure_rate", json!(1));
    let told = fall(&scenario(json!({"services": services, "faults": faults})));
    assert!(
        told.starts_with(
            "c fell first in every mode, at about 10 s: 100% of attempts on it failed"
        ),
        "{told}"
    );
    assert!(told.contains("Then c ran out of workers"), "{told}");
}

#[test]
fn an_early_fall_is_judged_against_the_little_calm_before_it() {
    let bottleneck = json!({"workers": 1, "queue": 150});
    let services = chain([json!({}), json!({}), bottleneck]);
    let faults = json!([{"service": "c", "from": "4s", "to": "1h", "slowdown": 5}]);
    let told = fall(&scenario(
        json!({"services": services, "faults": faults, "duration": "100s"}),
    ));
    assert!(
        told.starts_with("c fell first in every mode") && told.contains("it was overloaded"),
        "{told}"
    );
}

#[test]
fn overload_needs_no_fault() {
    for bottleneck in [
        json!({"workers": 1, "service_time": {"kind": "exponential", "mean": "40ms"}}),
        json!({"rate_limit": {"per_second": 20}}),
    ] {
        let told = fall(&scenario(
            json!({"services": chain([json!({}), json!({}), bottleneck])}),
        ));
        assert!(
            told.starts_with("c fell first in every mode") && told.contains("it was overloaded"),
            "{told}"
        );
    }
}

#[test]
fn a_steady_low_failure_rate_is_no_fall_even_where_it_adds_up() {
    for rate in [0.0, 0.02, 0.08] {
        let fan = json!({"parallel": true, "calls": [{"to": "c", "times": 10}]});
        let services = chain([json!({}), fan, json!({"failure_rate": rate, "workers": 12})]);
        let told = fall(&scenario(json!({"services": services})));
        assert!(told.starts_with("No service fell:"), "{rate}: {told}");
    }
}

#[test]
fn multiplied_load_is_traced_through_the_hops() {
    let faults = json!([{"service": "c", "from": "0s", "to": "1h", "failure_rate": 1}]);
    let services = chain([json!({}), json!({}), json!({})]);
    let policy =
        json!({"max_attempts": 3, "base": "1ms", "attempt_timeout": "9s", "deadline": "30s"});
    let down = scenario(
        json!({"services": services, "faults": faults, "policy": policy, "duration": "2s"}),
    );
    let results = simulate(&down, &["none", "immediate"]);
    assert_eq!(
        Findings::of(&results).load.unwrap(),
        "Load multiplied most under immediate: c got 27.0× its normal load over the run, from \
         retries on web → a (3.00×), a → b (3.00×) and b → c (3.00×)."
    );
    assert!(verdict(&results.summary.modes[1]).starts_with("3.0× load (27.0× at c)"));
    let shown = terminal(&results);
    assert!(
        shown.contains("worst load") && shown.contains("3.00×      27.00×"),
        "{shown}"
    );
    let calm = Findings::of(&simulate(&down, &["none"])).load.unwrap();
    assert!(calm.starts_with("Load did not multiply"), "{calm}");
}

#[test]
fn timeouts_that_do_not_nest_are_named_once() {
    let loose = |results: &Results| Findings::of(results).loose_timeouts;
    assert_eq!(
        loose(&simulate(&builtin("layers").unwrap(), &["none"])),
        [""; 0]
    );
    let inner = |policy: Value, modes: &[&str]| {
        let a = json!({"name": "a", "calls": [{"to": "b", "policy": policy}]});
        let keys = json!({"duration": "1s", "services": [a, {"name": "b"}]});
        simulate(&scenario(keys), modes)
    };
    let line = |lasts: &str| {
        [format!(
            "a → b {lasts}, but web → a waits only 1 s for an attempt. Give the inner hop a \
             deadline under 1 s."
        )]
    };
    // Three attempts, after waits of up to 20 ms and 40 ms, or of 60 ms and 180 ms.
    let retried = json!({"attempt_timeout": "1s", "deadline": "none"});
    let results = inner(retried.clone(), &["immediate", "full-jitter"]);
    assert_eq!(loose(&results), line("can take up to 3.06 s"));
    assert!(terminal(&results).contains("- a → b can take up to 3.06 s"));
    let shielded = inner(retried.clone(), &["cooperative"]);
    assert_eq!(loose(&shielded), [""; 0]);
    assert!(terminal(&shielded).contains("2 of 2"));
    assert_eq!(
        loose(&inner(retried, &["none", "decorrelated-jitter"])),
        line("can take up to 3.24 s under decorrelated-jitter")
    );

    let cut_short = json!({"attempt_timeout": "1s", "deadline": "2s"});
    let results = inner(cut_short, &["full-jitter"]);
    assert_eq!(loose(&results), line("can take up to 2 s"));
    let quick = json!({"attempt_timeout": "100ms", "deadline": "30s"});
    assert_eq!(loose(&inner(quick, MODES)), [""; 0]);
    let endless = json!({"attempt_timeout": "none", "deadline": "none"});
    assert_eq!(loose(&inner(endless, MODES)), line("has no deadline"));
}

#[test]
fn backoff_is_not_blamed_for_load_that_grew() {
    let blames_backoff = |later_rate: u32| {
        let curve = json!([{"at": "0s", "rate": 60}, {"at": "12s", "rate": later_rate}]);
        let results = simulate(
            &scenario(json!({
                "backend": {"workers": 1, "service_time": {"kind": "exponential", "mean": "10ms"}},
                "faults": [{"from": "5s", "to": "10s", "slowdown": 10}],
                "clients": [{"name": "web", "curve": curve}],
            })),
            &["full-jitter"],
        );
        assert_eq!(results.summary.modes[0].recovered, Some(false));
        !lessons(&results).is_empty()
    };
    assert!(blames_backoff(60) && !blames_backoff(200));
}

#[test]
fn names_stay_text_and_graph_pictures_do_not_linger() {
    let (name, long) = ("../\"><script>", "é再".repeat(50));
    let services = json!([
        service("a", &[name, &long, name], json!({})),
        service(name, &[&long], json!({})),
        service(&long, &[], json!({})),
    ]);
    let faults = json!([{"service": name, "from": "1s", "to": "2s", "failure_rate": 1}]);
    let graph = scenario(json!({"services": services, "faults": faults, "duration": "2s"}));
    let out = tempfile::tempdir().unwrap();
    let page = write(&simulate(&graph, &["immediate"]), out.path());
    assert!(page.contains("../&quot;&gt;&lt;script&gt; fell first") && !page.contains("<script"));
    assert!(page.contains(&format!("a → {long}</th>")));
    let exist =
        || ["graph.png", "services-immediate.png"].map(|file| out.path().join(file).exists());
    assert_eq!(exist(), [true; 2]);

    let page = write(&simulate(&builtin("batch").unwrap(), &["none"]), out.path());
    assert_eq!(exist(), [false; 2]);
    assert!(!page.contains("Services and hops") && !page.contains("worst load"));
}

#[test]
fn a_large_graph_is_cut_down_to_what_matters() {
    // A chain of 300, each with a leaf of its own.
    let link = |nth: usize| {
        let (next, leaf) = (format!("s{}", nth + 1), format!("leaf{nth}"));
        let callees: &[&str] = if nth < 299 { &[&leaf, &next] } else { &[&leaf] };
        let quick = json!({"service_time": {"kind": "constant", "value": "100us"}});
        [
            service(&format!("s{nth}"), callees, quick.clone()),
            service(&leaf, &[], quick),
        ]
    };
    let large = scenario(json!({
        "services": (0..300).flat_map(link).collect::<Value>(),
        "faults": [{"service": "leaf250", "from": "2s", "to": "4s", "failure_rate": 0.6}],
        "clients": [{"name": "web", "rate": 20, "to": "s0"}],
        "duration": "4s",
    }));
    let results = simulate(&large, &["immediate"]);
    let shown = terminal(&results);
    assert!(
        shown.contains("leaf250 fell first") && shown.contains("And 596 more"),
        "{shown}"
    );
    assert!(shown.lines().count() < 25, "{shown}");
    let page = write(&results, tempfile::tempdir().unwrap().path());
    assert!(page.contains(" of 600 services") && page.contains("s250 → leaf250</th>"));
    assert!(page.matches("<tr>").count() < 40);
}

#[test]
fn a_partial_log_with_a_cycle_is_reported_without_guessing() {
    let mut results = simulate(&builtin("layers").unwrap(), &["none"]);
    for (caller, to) in [(2, 0), (2, 2)] {
        let caller = Some(caller);
        results.series[0].outline.hops.push(HopOutline {
            caller,
            ..HopOutline::of_client("db", to)
        });
    }
    assert!(
        Findings::of(&results)
            .fall
            .unwrap()
            .starts_with("db fell first")
    );

    results.series[0].services.clear();
    results.summary.modes[0] = ModeSummary {
        name: "none".into(),
        services: vec![ServiceSummary::default(); 3],
        ..ModeSummary::default()
    };
    let findings = Findings::of(&results);
    assert_eq!((findings.load, findings.fall), (None, None));
    let out = tempfile::tempdir().unwrap();
    write(&results, out.path());
    assert!(
        out.path().join("graph.png").exists() && !out.path().join("services-none.png").exists()
    );
}

#[test]
fn a_hop_whose_retries_fall_on_a_rare_path_is_named() {
    let rare = json!({"calls": [{"to": "b", "share": "1%"}]});
    let services = chain([rare, json!({}), json!({"failure_rate": 1})]);
    let results = simulate(&scenario(json!({"services": services})), &["full-jitter"]);
    let told = terminal(&results).replace('\n', " ");
    assert!(
        told.contains("over all its calls, of which 1% need c)"),
        "{told}"
    );
}

#[test]
fn a_few_failed_calls_are_not_called_health() {
    let services = chain([json!({}), json!({}), json!({"failure_rate": 1})]);
    let few = json!({"services": services, "clients": [{"bursts": {"size": 5}, "to": "a"}]});
    let told = Findings::of(&simulate(&scenario(few), &["none"]))
        .fall
        .unwrap();
    assert_eq!(told, "There were too few calls to tell which service fell.");
}

#[test]
fn a_slow_service_fell_when_it_slowed_even_if_nobody_times_out() {
    let held = json!({"workers": 20, "queue": 50, "calls": [{"to": "b", "share": "10%"}]});
    let patient = scenario(json!({
        "services": chain([held, json!({}), json!({})]), "faults": fault("c", "delay", json!("10s")),
        "policy": {"attempt_timeout": "none", "deadline": "none"},
    }));
    let told = Findings::of(&simulate(&patient, &["none"])).fall.unwrap();
    assert!(told.starts_with("c fell first, at about 10 s"), "{told}");
}
