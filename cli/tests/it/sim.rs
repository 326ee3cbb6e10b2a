//! `sim`, `tune` and `scenarios`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use stormbreak::Settings;
use tempfile::tempdir;

use crate::stormbreak;

/// The exit status, standard output and standard error.
fn run(folder: &Path, arguments: &str) -> (i32, String, String) {
    let ran = crate::run(stormbreak(folder).args(arguments.split_whitespace()));
    (ran.status.unwrap(), ran.stdout, ran.stderr)
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_printed_scenario_and_its_built_in_give_the_same_bytes() {
    let folder = tempdir().unwrap();
    let here = folder.path();
    assert!(run(here, "scenarios").1.contains("\nstorm "));
    fs::write(here.join("copy.yaml"), run(here, "scenarios storm").1).unwrap();

    let flags = "--modes full-jitter --runs 3 --seed 7 --json";
    let (status, printed, _) = run(here, &format!("sim storm {flags}"));
    assert_eq!((status, printed.lines().count()), (0, 1));
    assert_eq!(
        run(here, &format!("sim copy.yaml {flags} --out again")).1,
        printed
    );
    for file in ["sim/storm/summary.json", "sim/storm/report.html"] {
        let [first, second] = ["results", "again"].map(|out| fs::read(here.join(out).join(file)));
        assert!(first.unwrap() == second.unwrap(), "{file}");
    }

    let summary = json(&printed);
    assert_eq!(
        (&summary["engine"], &summary["runs"]),
        (&"sim".into(), &3.into())
    );
    assert_eq!(summary["modes"][0]["recovered"], false);
    assert_eq!(summary["modes"][0]["policy"]["attempt_timeout"], "500ms");
}

#[test]
fn the_guard_goes_by_the_worst_run() {
    let folder = tempdir().unwrap();
    let here = folder.path();
    fs::write(
        here.join("deployed.yaml"),
        "mode: full-jitter\nmax_attempts: 2",
    )
    .unwrap();
    let guard = |condition: &str| {
        let flags = "--policy deployed.yaml --modes mine --runs 5 --json";
        run(here, &format!("sim flaky {flags} --require {condition}"))
    };

    let (status, printed, _) = guard("mine.most_attempts==2");
    assert_eq!(status, 0);
    let mean = json(&printed)["modes"][0]["amplification"].clone();
    let (status, _, errors) = guard(&format!("mine.amplification<={mean}"));
    assert_eq!(status, 1);
    assert!(errors.contains("in the worst run"), "{errors}");
    // `flaky` has no disturbance to recover from, so the figure is null.
    assert_eq!(guard("mine.recovered==true").0, 1);
}

#[test]
fn a_key_that_a_policy_takes_from_the_scenario_is_named_unless_it_is_judged_exactly() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("p.yaml"), "max_attempts: 4.0\ncap: 2s").unwrap();
    let sim = "sim storm --modes mine --json --set duration=1s --set backend.workers=15.0";
    for place in ["", "web=", "web.backend="] {
        let judge = |flag| {
            let (status, out, errors) = run(
                folder.path(),
                &format!("{sim} --policy {place}p.yaml {flag}"),
            );
            assert_eq!(status, 0, "{errors}");
            let mode = json(&out)["modes"][0].clone();
            let policy = mode["hops"][0]
                .get("policy")
                .unwrap_or(&mode["policy"])
                .clone();
            let keys = ["max_attempts", "cap", "base", "attempt_timeout", "deadline"];
            let named = keys.map(|key| errors.contains(&format!("leaves out `{key}`")));
            (policy["attempt_timeout"].clone(), named)
        };
        assert_eq!(
            judge(""),
            ("500ms".into(), [false, false, false, true, true])
        );
        assert_eq!(judge("--exact-policy"), ("none".into(), [false; 5]));
    }
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let folder = tempdir().unwrap();
    for (arguments, words) in [
        ("sim flaky stormm", "did you mean `storm`?"),
        ("sim flaky --runs 0", "--runs"),
        (
            "sim flaky --modes none,backoff",
            "only `stormbreak compare`",
        ),
        (
            "sim flaky --set backend.workerz=1",
            "did you mean `workers`?",
        ),
        (
            "sim flaky --policy missing.yaml",
            "cannot read missing.yaml",
        ),
        ("sim flaky --require mine.recovered==true", "no mode `mine`"),
        ("sim flaky --require none.speed>1", "no field `speed`"),
        ("tune flaky --max-p99 200", "needs a unit"),
        (
            "tune flaky --require none.amplification<2",
            "did you mean `mine`?",
        ),
        ("scenarios hurd", "did you mean `herd`?"),
    ] {
        let (status, printed, errors) = run(folder.path(), arguments);
        assert_eq!((status, &*printed), (2, ""), "{arguments}");
        assert!(errors.contains(words), "{arguments}: {errors}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn tuned_settings_go_unchanged_into_a_service_and_into_the_guard() {
    let folder = tempdir().unwrap();
    let here = folder.path();
    let tune = "tune flaky --modes none,full-jitter --max-amplification 1.4 --max-p99 1s";
    let (status, printed, _) = run(here, tune);
    assert_eq!(status, 0);
    let policy = serde_json::from_str::<Settings>(&printed).unwrap().build();
    assert_eq!(
        serde_json::to_value(policy.unwrap().settings()).unwrap(),
        json(&printed)
    );

    fs::write(here.join("policy.json"), &printed).unwrap();
    let confirmed = json(&run(here, &format!("{tune} --json")).1);
    assert_eq!(confirmed["modes"][0]["policy"], json(&printed));
    let seed = &confirmed["seed"];
    let replay =
        format!("sim flaky --policy policy.json --modes mine --runs 20 --seed {seed} --json");
    assert_eq!(json(&run(here, &replay).1), confirmed);
}

#[test]
fn a_search_that_finds_nothing_prints_no_settings() {
    let folder = tempdir().unwrap();
    let (status, printed, errors) = run(folder.path(), "tune flaky --modes none --max-p99 1ms");
    assert_eq!((status, &*printed), (1, ""));
    assert!(
        errors.contains("mine.latency_ms.p99<=1 on flaky"),
        "{errors}"
    );
}

#[test]
fn a_policy_can_be_for_every_hop_for_a_caller_or_for_one_hop() {
    let folder = tempdir().unwrap();
    let here = folder.path();
    for (file, settings) in [
        ("all=2.yaml", "{mode: immediate, max_attempts: 2}"),
        ("four.yaml", "{max_attempts: 4}"),
        ("once.yaml", "{mode: none, deadline: 1s}"),
    ] {
        fs::write(here.join(file), settings).unwrap();
    }
    let down = "sim layers --modes mine --json --set duration=1s --set services.db.failure_rate=1";
    let (status, printed, stderr) = run(
        here,
        &format!(
            "{down} --policy all=2.yaml --policy orders=four.yaml --policy web.orders=once.yaml \
             --require mine.hops.orders.payments.amplification==4 \
             --require mine.services.db.amplification==8"
        ),
    );
    assert_eq!(status, 0, "{stderr}");
    assert_eq!(
        json(&printed)["modes"][0]["hops"][0]["policy"]["mode"],
        "none"
    );

    let pinned = "--set hops.payments.db.mode=none --policy payments=four.yaml \
        --require mine.hops.payments.db.amplification==1 \
        --require mine.hops.web.orders.policy.max_attempts==3";
    assert_eq!(run(here, &format!("{down} {pinned}")).0, 0);

    let (status, _, stderr) = run(here, &format!("{down} --policy once.yaml"));
    assert!(
        status == 0 && stderr.contains("replace those of orders.payments"),
        "{stderr}"
    );
    for (flags, words) in [
        ("--policy order=four.yaml", "did you mean `orders`?"),
        ("--policy db=four.yaml", "`db` makes no calls"),
        (
            "--policy web=four.yaml --policy web=once.yaml",
            "two files are for `web`",
        ),
        (
            "--policy four.yaml --require mine.hops.web.db.calls>1",
            "web.orders",
        ),
    ] {
        let (status, _, stderr) = run(here, &format!("{down} {flags}"));
        assert!(status == 2 && stderr.contains(words), "{flags}: {stderr}");
    }
}
