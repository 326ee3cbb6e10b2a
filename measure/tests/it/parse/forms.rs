//! The same log, as collectors, shells and accidents leave it.

use std::io::Read;

use super::*;

#[track_caller]
fn assert_same(files: &[impl AsRef<[u8]>], skipped_lines: u64) {
    let (clean, found) = (parse(&both()).unwrap(), parse_files(files).unwrap());
    assert_eq!(found.results.summary, clean.results.summary);
    assert_eq!(found.results.series, clean.results.series);
    assert_eq!(found.results.frame, clean.results.frame);
    assert_eq!(found.skipped_lines, skipped_lines);
}

fn each(dress: impl Fn(&str) -> String) -> String {
    both().iter().map(|line| dress(line)).collect()
}

#[test]
fn compose_prefixes_timestamps_and_colours() {
    for prefix in [
        "agent_a-1  | ",
        "agent_b-12  | 2026-03-01T12:00:00.123456789Z ",
        "\x1b[36magent_a-1  | \x1b[0m",
        "\x1b[2K\x1b[33;1m[pod/a {east}] \x1b[0m",
    ] {
        assert_same(&[each(|line| format!("{prefix}{line}\x1b[0m\n"))], 0);
    }
    let painted = |line: &str| line.replace("\"lane\"", "\x1b[34;1m\"lane\"\x1b[0m") + "\n";
    assert_same(&[each(painted)], 0);
}

#[test]
fn dockers_own_files() {
    let stored = |line: &str| json!({"log": format!("{line}\n"), "stream": "stdout"}).to_string();
    assert_same(&[each(|line| stored(line) + "\n")], 0);
}

#[test]
fn line_ends_marks_and_encodings() {
    for end in ["\r\n", "\r", "\r\r\n", "\n\n \t\n"] {
        assert_same(
            &[format!("\u{feff}{}", each(|line| format!("{line}{end}")))],
            0,
        );
    }
    for mark in ["\u{feff}", ""] {
        let text = mark.to_owned() + &each(|line| format!("{line}\r\n"));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_same(
                &[text.encode_utf16().flat_map(order).collect::<Vec<u8>>()],
                0,
            );
        }
    }
}

#[test]
fn keys_in_another_order_and_fields_yet_to_come() {
    let rewritten = |line: &str| {
        let mut value: Value = serde_json::from_str(line).unwrap();
        value["added"] = json!({"later": [1, "}"]});
        value.sort_all_objects();
        format!("{value}\n").replace("\":", "\": ")
    };
    assert_same(&[each(rewritten)], 0);
}

#[test]
fn foreign_lines_are_counted_and_blank_ones_are_not() {
    let mut log = b"Attaching to agent_a-1\n\n\xff\xfe{\x80\n{}\n[1]\n".to_vec();
    log.extend(br#"{"version":3,"timestamp":"2026-03-01T12:00:00Z","event":"login"}"#);
    log.extend(format!("\n{}\n", line(0, "request", json!({"path": "/"}))).bytes());
    log.extend(both().join("\n").bytes());
    assert_same(&[log], 6);
}

#[test]
fn a_line_cut_anywhere_is_skipped_whole() {
    let (log, extra) = (both().join("\n"), call(0, 5, "zebra", 12, "success"));
    for length in (1..extra.len()).step_by(7).chain([extra.len() - 1]) {
        assert_same(&[format!("{log}\n{}", &extra[..length])], 1);
    }
}

#[test]
fn a_cut_line_does_not_take_the_next_writers_first_with_it() {
    let cut = &call(0, 5, "zebra", 1, "success")[..90];
    let mut lines = both();
    lines[10].insert_str(0, cut);
    assert_same(&[lines.join("\n")], 1);
}

#[test]
fn files_joined_without_a_last_line_end() {
    let (caller, backend) = logs("zebra", 0);
    let last_first: Vec<String> = backend.into_iter().rev().collect();
    assert_same(&[caller.join("\n") + &last_first.join("\n")], 0);
}

#[test]
fn any_order_in_any_number_of_files() {
    let lines = both();
    let file = |first: usize| -> String {
        let dealt = lines.iter().rev().skip(first).step_by(7);
        dealt.map(|line| format!("{line}\n")).collect()
    };
    assert_same(&[3, 0, 6, 1, 5, 2, 4].map(file), 0);
}

#[test]
fn a_pipe_that_trickles() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            (&mut self.0).take(3).read(buffer)
        }
    }
    let mut parser = Parser::default();
    parser
        .feed("pipe", Trickle(both().join("\r\n").as_bytes()))
        .unwrap();
    assert_eq!(
        parser.finish().unwrap().results.summary.modes,
        [only_mode(&both())]
    );
}
