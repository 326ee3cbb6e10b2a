use std::fs::{self, File};

use serde_json::Value;
use tempfile::TempDir;

use crate::{run, stormbreak};

const LOG: &str = concat!(
    "Attaching to agent_a-1\n",
    r#"agent_a-1 | {"version":1,"timestamp":"2026-03-01T12:00:01.000000Z","event":"call","lane":"none","#,
    r#""client":"web","call":"a-0","start":"2026-03-01T12:00:00.000000Z","attempts":2,"outcome":"success"}"#,
);

fn folder_with_log() -> TempDir {
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join("a.log"), LOG).expect("room for the log");
    folder
}

#[test]
fn json_is_alone_on_standard_output_and_matches_the_file() {
    let folder = folder_with_log();
    let log = File::open(folder.path().join("a.log")).unwrap();
    let ran = run(stormbreak(folder.path())
        .args(["plot", "-", "--json"])
        .stdin(log));
    assert_eq!((ran.status, ran.stdout.lines().count()), (Some(0), 1));
    assert_eq!(
        ran.stderr,
        "read 1 event, skipped 1 line\nstandard input:1 was skipped because it holds no JSON object\n"
    );
    let printed: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(printed["engine"], "log");
    assert_eq!(printed["modes"][0]["attempts"].as_u64(), Some(2));
    let saved = fs::read(folder.path().join("results/plot/summary.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&saved).unwrap(), printed);
}

#[test]
fn an_unmet_requirement_is_status_1_even_if_nobody_reads_the_output() {
    let folder = folder_with_log();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let args = [
        "plot",
        "a.log",
        "--out",
        ".",
        "--require",
        "none.amplification<=1.5",
    ];
    let ran = run(stormbreak(folder.path()).args(args).stdout(writer));
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stderr
            .contains("NOT MET: none.amplification<=1.5 on log (found 2)")
    );
    assert!(folder.path().join("report.html").exists());
    assert!(folder.path().join("a.log").exists());
}

#[test]
fn bad_input_is_status_2_with_its_cause_and_writes_nothing() {
    let folder = folder_with_log();
    for (args, cause) in [
        (&["absent.log"][..], "cannot read absent.log"),
        (&["-"], "no events"),
        (&["a.log", "--out", "a.log/out"], "a.log is not a folder"),
        (&["a.log", "--require", "none.calls"], "MODE.FIELD"),
        (
            &["a.log", "--require", "nome.calls>0"],
            "did you mean `none`",
        ),
    ] {
        let ran = run(stormbreak(folder.path()).arg("plot").args(args));
        assert_eq!((ran.status, &*ran.stdout), (Some(2), ""), "{args:?}");
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
    assert!(!folder.path().join("results").exists());
}
