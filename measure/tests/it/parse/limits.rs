//! What is refused, and what must not be.

use std::io;

use stormbreak_measure::parse::{LANES, LINE_BYTES, NAME_BYTES, read};

use super::*;

fn refusal(lines: &[String]) -> String {
    parse(lines).unwrap_err().to_string()
}

#[test]
fn a_log_without_traffic_is_an_error() {
    assert!(refusal(&[]).starts_with("no events"));
    assert!(refusal(&["hello".into()]).contains("skipped: 1"));
    assert!(refusal(&logs("zebra", 0).0[..3]).starts_with("no events"));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let mut lines = both();
    lines[4] = lines[4].replace(r#""version":1"#, r#""version":3"#);
    assert!(refusal(&lines).starts_with("test.log:5: this log has format version 3"));
}

#[test]
fn an_endless_line_is_refused_and_the_longest_allowed_is_not() {
    let error = Parser::default().feed("zeros", io::repeat(0)).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("zeros:1: this line is longer")
    );
    let lines = [vec!["x".repeat(LINE_BYTES)], both()].concat();
    assert_eq!(parse(&lines).unwrap().skipped_lines, 1);
}

#[test]
fn names_are_bounded_in_number_and_length() {
    let lanes: Vec<String> = (0..=LANES)
        .map(|lane| request(0, &lane.to_string(), None, "success"))
        .collect();
    assert_eq!(
        parse(&lanes[1..]).unwrap().results.summary.modes.len(),
        LANES
    );
    assert!(refusal(&lanes).contains("one lane more than the limit of 100"));
    let long = request(0, &"n".repeat(NAME_BYTES + 1), None, "success");
    assert!(refusal(&[long]).contains("limit of 512 bytes"));
}

#[test]
fn unreadable_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("a.gz"), b"\x1f\x8b\x08\0\0\0").unwrap();
    for (name, cause) in [
        ("a.gz", "gzip -dc"),
        ("absent.log", "absent.log"),
        ("", "cannot read"),
    ] {
        let error = read(&[path(name)]).unwrap_err();
        assert!(
            error.is_bad_input() && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_file_named_twice_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a.log", "./a.log"].map(|name| folder.path().join(name));
    std::fs::write(&paths[0], both().join("\n")).unwrap();
    assert_eq!(
        read(&paths).unwrap().results.summary.modes,
        [only_mode(&both())]
    );
}

#[test]
fn a_clock_that_steps_back_gives_no_negative_latency() {
    assert_eq!(
        only_mode(&[call(900, 100, "a", 1, "success")])
            .latency_ms
            .p99,
        Some(0.0)
    );
}
