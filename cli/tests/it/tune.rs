//! `tune` on scenarios with several services.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::{Ran, stormbreak};

const CHAIN: &str = "
duration: 4s
services:
  - {name: api, calls: [{to: db, policy: {attempt_timeout: 50ms, deadline: 400ms}}]}
  - {name: db, failure_rate: 30%, service_time: {kind: constant, value: 2ms}}
faults: [{service: db, from: 1s, to: 2500ms, failure_rate: 100%}]
clients: [{name: web, rate: 50, to: api}]
policy: {max_attempts: 3, base: 1ms, cap: 2ms, attempt_timeout: 450ms, deadline: 500ms}
";
const TUNE: &str = "tune chain.yaml --modes none,immediate --runs 6 --max-amplification 2";

fn with_chain() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("chain.yaml"), CHAIN).unwrap();
    folder
}

fn run(folder: &Path, arguments: &str) -> Ran {
    crate::run(stormbreak(folder).args(arguments.split_whitespace()))
}

fn json(folder: &Path, arguments: &str) -> Value {
    let ran = run(folder, &format!("{arguments} --json"));
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn the_pasted_mode_and_the_files_both_give_the_figures_again() {
    let folder = with_chain();
    let here = folder.path();
    let ran = run(here, &format!("{TUNE} --out out"));
    assert!(
        ran.stderr.contains("chain: retry only on "),
        "{}",
        ran.stderr
    );
    let mut confirmed = json(here, TUNE);
    let tuning = confirmed.as_object_mut().unwrap().remove("tuning").unwrap();
    assert_eq!(tuning["mode"], ran.stdout.parse::<Value>().unwrap());
    let replay = format!(
        "sim chain.yaml --modes mine --runs 6 --seed {}",
        confirmed["seed"]
    );

    let files =
        ["web.api", "api.db"].map(|hop| format!("--policy {hop}=out/tune/chain/{hop}.json"));
    let from_files = json(here, &format!("{replay} {}", files.join(" ")));
    for figure in ["spread", "services"] {
        assert_eq!(
            from_files["modes"][0][figure],
            confirmed["modes"][0][figure]
        );
    }

    let pasted = format!("{CHAIN}modes:\n  - {}", ran.stdout);
    fs::write(here.join("chain.yaml"), pasted).unwrap();
    assert_eq!(json(here, &replay), confirmed);
}

#[test]
fn scenarios_with_different_hops_each_get_a_mode_that_they_take() {
    let folder = with_chain();
    let here = folder.path();
    let single = "duration: 1s\nbackend: {failure_rate: 50%}\nclients: [{name: web, rate: 50}]\n";
    fs::write(here.join("single.yaml"), single).unwrap();
    let ran = run(here, &format!("{TUNE} single.yaml"));
    assert_eq!(ran.stdout.lines().count(), 2, "{}", ran.stderr);
    for (scenario, mode) in [CHAIN, single].iter().zip(ran.stdout.lines()) {
        fs::write(here.join("own.yaml"), format!("{scenario}modes: [{mode}]")).unwrap();
        let figures = &json(here, "sim own.yaml")["modes"][0];
        assert!(figures["worst_amplification"].as_f64() > Some(1.0));
    }
}

#[test]
fn a_misspelt_limit_is_found_before_the_search() {
    let limit = "--require mine.hops.api.db.amplificaton<=2";
    let ran = run(with_chain().path(), &format!("{TUNE} {limit}"));
    assert_eq!(ran.status, Some(2));
    assert!(ran.stderr.contains("did you mean `amplification`"));
    assert!(!ran.stderr.contains("Searching"), "{}", ran.stderr);
}

#[test]
fn a_search_with_no_mode_that_retries_has_an_answer() {
    let folder = with_chain();
    let tuned = json(folder.path(), "tune chain.yaml --modes none --runs 2");
    assert_eq!(tuned["modes"][0]["worst_amplification"], 1.0);
}
