use std::fs;
use std::path::Path;

use stormbreak_report::folder::{Folder, file_name};

fn staged(path: &Path, names: &[&str], contents: &str) -> Folder {
    let mut folder = Folder::open(path).unwrap();
    names
        .iter()
        .for_each(|name| folder.write(name, contents).unwrap());
    folder
}

fn listing(path: &Path) -> Vec<String> {
    let entries = fs::read_dir(path)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> = entries.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| name != ".stormbreak-files");
    names.sort();
    names
}

fn read(path: &Path, name: &str) -> String {
    fs::read_to_string(path.join(name)).unwrap()
}

#[test]
fn a_new_run_replaces_our_files_and_no_others() {
    let root = tempfile::tempdir().unwrap();
    let out = root.path();
    staged(out, &["a.png", "b.png", "logs/a.jsonl"], "old")
        .commit()
        .unwrap();
    fs::write(out.join("mine.png"), "theirs").unwrap();

    staged(out, &["a.png"], "new").commit().unwrap();
    assert_eq!(listing(out), ["a.png", "logs", "mine.png"]);
    assert_eq!(
        [read(out, "a.png"), read(out, "logs/a.jsonl")],
        ["new", "old"]
    );

    staged(out, &["logs/b.jsonl"], "newer").commit().unwrap();
    assert_eq!(listing(&out.join("logs")), ["b.jsonl"]);
}

#[test]
fn an_abandoned_run_changes_nothing() {
    let root = tempfile::tempdir().unwrap();
    let out = root.path();
    drop(staged(&out.join("deep/er"), &["a"], "new"));
    assert_eq!(listing(out), [""; 0]);

    staged(out, &["a"], "old").commit().unwrap();
    drop(staged(out, &["a", "b"], "new"));
    assert_eq!(
        (listing(out), read(out, "a")),
        (vec!["a".into()], "old".into())
    );
}

#[test]
fn a_commit_that_fails_puts_the_earlier_files_back() {
    let root = tempfile::tempdir().unwrap();
    let out = root.path();
    staged(out, &["a"], "old").commit().unwrap();
    fs::create_dir_all(out.join("z/theirs")).unwrap();
    assert!(staged(out, &["a", "b", "z"], "new").commit().is_err());
    assert_eq!(listing(out), ["a", "z"]);
    assert_eq!(read(out, "a"), "old");
}

#[test]
fn what_a_killed_run_left_is_cleared_but_not_what_a_running_one_holds() {
    let root = tempfile::tempdir().unwrap();
    let out = root.path();
    fs::create_dir(out.join(".stormbreak-staging-dead")).unwrap();
    fs::write(out.join(".stormbreak-staging-dead/lock"), "").unwrap();
    let running = staged(out, &["a"], "slow");
    staged(out, &["a"], "quick").commit().unwrap();
    running.commit().unwrap();
    assert_eq!(
        (listing(out), read(out, "a")),
        (vec!["a".into()], "slow".into())
    );
}

#[test]
fn runs_that_share_a_folder_all_succeed_and_leave_one_whole_set() {
    let root = tempfile::tempdir().unwrap();
    for round in 0..100 {
        let out = &root.path().join(format!("{round}/deep"));
        std::thread::scope(|scope| {
            for run in ["one", "other"] {
                scope.spawn(|| drop(staged(out, &["a"], "given up")));
                scope.spawn(move || staged(out, &["a", "b"], run).commit().unwrap());
            }
        });
        assert_eq!(listing(out), ["a", "b"]);
        assert_eq!(read(out, "a"), read(out, "b"));
    }
}

#[test]
fn a_file_in_the_way_is_named_before_any_work() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Folder::open(file.path().join("results"))
        .unwrap_err()
        .to_string();
    assert!(error.ends_with(&format!("{} is not a folder", file.path().display())));
}

#[test]
fn nothing_leads_out_of_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let out = root.path().join("out");
    assert!(Folder::open(&out).unwrap().write("../escaped", "").is_err());

    fs::create_dir(&out).unwrap();
    fs::write(root.path().join("precious"), "").unwrap();
    fs::write(out.join(".stormbreak-files"), "../precious\n").unwrap();
    let long = "é".repeat(300);
    let names = [
        "..", "", "/etc/x", "../a", "..\\a", "a/b", "a-b", ".hidden", "C:", &long,
    ];
    let files = names.map(file_name);
    staged(&out, &files.each_ref().map(String::as_str), "")
        .commit()
        .unwrap();
    assert_eq!(listing(root.path()), ["out", "precious"]);
    assert!(!read(&out, ".stormbreak-files").contains("precious"));
    assert_eq!(listing(&out).len(), names.len());
    assert_eq!(file_name("full-jitter_v1.2"), "full-jitter_v1.2");
}
