//! `stormbreak stability`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{Ran, run, stormbreak};

fn stability(folder: &Path, args: &str) -> Ran {
    run(stormbreak(folder).arg("stability").args(args.split(' ')))
}

#[test]
fn the_model_prints_only_json_and_draws_the_plane() {
    let folder = tempfile::tempdir().unwrap();
    let ran = stability(folder.path(), "model --json --out here");
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    let analysis: Value = serde_json::from_str(&ran.stdout).unwrap();
    let tipping = &analysis["fixed_points"][1];
    assert_eq!([&tipping["fresh"], &tipping["duplicates"]], [8.0, 4.0]);
    assert_eq!(tipping["stable"], false);
    let picture = fs::read(folder.path().join("here/stability/model/plane.png")).unwrap();
    assert!(picture.starts_with(b"\x89PNG"));
}

#[test]
fn a_model_that_cannot_rest_is_an_answer_and_not_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let ran = stability(folder.path(), "model --arrivals 4");
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    assert!(
        ran.stdout.contains("there is no resting point"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_requirement_on_the_deployed_policy_sets_the_exit_status() {
    let folder = tempfile::tempdir().unwrap();
    let guard = "metastable --modes mine --policy retry.yaml --require mine.safe_rate>=250";
    for (mode, status) in [("token-bucket", 0), ("full-jitter", 1)] {
        fs::write(folder.path().join("retry.yaml"), format!("mode: {mode}")).unwrap();
        let ran = stability(folder.path(), guard);
        assert_eq!(ran.status, Some(status), "{}", ran.stderr);
    }
    assert!(
        folder
            .path()
            .join("results/stability/metastable/map.png")
            .is_file()
    );
}

#[test]
fn a_requirement_can_name_the_weak_service_of_a_graph() {
    let folder = tempfile::tempdir().unwrap();
    let small = "cascade --modes none --set services.db.workers=1 --set services.db.queue=20 \
                 --set clients.web.rate=5 --require";
    // No stall tips it, and a null figure fails.
    for (condition, status) in [("none.bottleneck==db", 0), ("none.tipping_service==db", 1)] {
        let ran = stability(folder.path(), &format!("{small} {condition}"));
        assert_eq!(ran.status, Some(status), "{}", ran.stderr);
    }
}

#[test]
fn bad_input_is_named_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (args, named) in [
        ("model --timeout -1", "--timeout is -1"),
        ("model --from 9", "such as 9,4"),
        ("metastable --modes backoff", "only `stormbreak compare`"),
        (
            "metastable --require none.saferate>=1",
            "did you mean `safe_rate`",
        ),
    ] {
        let ran = stability(folder.path(), args);
        assert_eq!(ran.status, Some(2), "{args}");
        assert!(ran.stderr.contains(named), "{}", ran.stderr);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
