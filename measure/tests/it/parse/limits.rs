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
fn a_log_saved_as_one_array_is_refused_by_name() {
    let events: Vec<Value> = (both()
        .iter()
        .map(|line| serde_json::from_str(line).unwrap()))
    .collect();
    let huge = vec![events.clone(); 40].concat();
    for text in [
        json!(events).to_string(),
        format!("{:#}", json!(events)),
        json!(huge).to_string(),
    ] {
        let refusal = refusal(&[text]);
        assert!(
            refusal.contains("test.log:1") && refusal.contains("JSON array"),
            "{refusal}"
        );
    }
    let foreign = [both(), vec![r#"[{"event":"login"}]"#.to_owned()]].concat();
    assert_eq!(only_mode(&foreign), only_mode(&both()));
    let one_a_line = format!("[\n{}\n]", both().join(",\n"));
    assert_eq!(only_mode(&[one_a_line]), only_mode(&both()));
}

#[test]
fn the_first_line_that_is_skipped_is_named_with_its_cause() {
    for (odd, cause) in [
        ("Attaching to agent_a".to_owned(), "holds no JSON"),
        (both()[5][..60].to_owned(), "cut short"),
        (r#"{"level":"info"}"#.to_owned(), "missing field `version`"),
        (line(0, "login", json!({})), "`event` is unknown"),
        (line(0, "request", json!({})), "missing field `lane`"),
    ] {
        let mut lines = both();
        lines.splice(2..2, [odd, "another".to_owned()]);
        let why = parse(&lines).unwrap().first_skipped.unwrap();
        assert!(
            why.starts_with("test.log:3 ") && why.contains(cause),
            "{why}"
        );
    }
}

#[test]
fn a_note_that_spoils_a_lane_withdraws_its_verdict_and_no_others() {
    for note in [
        json!({"message": "zebra: the process stood still.", "spoils": "zebra"}),
        json!({"message": "zebra: the load fell behind its schedule: 9 of 120 calls."}),
    ] {
        let lines = [both(), logs("none", 0).0, vec![line(0, "note", note)]].concat();
        let modes = parse(&lines).unwrap().results.summary.modes;
        let standing = |it: &ModeSummary| {
            (
                it.soundness.sound,
                it.soundness.warnings.len(),
                it.recovered,
            )
        };
        assert_eq!(standing(&modes[0]), (false, 1, None));
        assert_eq!(standing(&modes[1]), (true, 0, Some(true)));
    }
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
    assert!(refusal(&lanes).contains("one lane more than the limit of 256"));
    let long = request(0, &"n".repeat(NAME_BYTES + 1), None, "success");
    assert!(refusal(&[long]).contains("limit of 3600 bytes"));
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
