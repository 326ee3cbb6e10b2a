use std::fs;
use std::time::Duration;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_measure::results::Results;
use stormbreak_measure::summary::{Engine, Summary};
use stormbreak_measure::{Disturbance, DisturbanceKind, Frame, Recorder};
use stormbreak_report::folder::Folder;

/// Each mode makes one call of two attempts, which lasts `length` nanoseconds.
fn results(text: &str, modes: &[&str], length: u64) -> Results {
    let frame = Frame {
        duration: Duration::from_secs(1),
        disturbances: vec![Disturbance {
            from: Duration::ZERO,
            to: Duration::MAX,
            kind: DisturbanceKind::Slowdown(2.0),
            service: None,
        }],
        clients: vec![text.into(), "other".into()],
        ..Frame::default()
    };
    let measure = |name: &&str| {
        let mut recorder = Recorder::new(&frame);
        recorder.record(Event::Arrived {
            hop: 0,
            at: length,
            attempt: 2,
            queue_depth: 1,
        });
        recorder.record(Event::Waited {
            hop: 0,
            duration: length,
            attempt: 1,
        });
        recorder.record(Event::CallEnded {
            start: 0,
            end: length,
            hop: 0,
            attempts: 2,
            succeeded: true,
            stop: None,
        });
        let mut measured = recorder.finish(name);
        measured.summary.policy = Some(serde_json::json!({ "note": text }));
        (measured.summary, measured.series)
    };
    let (modes, series) = modes.iter().map(measure).unzip();
    Results {
        summary: Summary::new(text, Engine::Log, None, modes),
        about: Some(text.into()),
        frame,
        series,
        warnings: vec![text.into()],
    }
}

fn write(results: &Results) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    let mut folder = Folder::open(root.path()).unwrap();
    stormbreak_report::write(results, &mut folder).unwrap();
    folder.commit().unwrap();
    root
}

#[test]
fn every_mode_gets_a_picture_of_its_own_and_the_page_holds_them_all() {
    let results = results("plain", &["none", "Waits"], 1_000_000_000);
    let out = write(&results);
    for picture in ["all-modes", "over-time", "waits", "none", "Waits_"] {
        let png = fs::read(out.path().join(format!("{picture}.png"))).unwrap();
        assert!(png.starts_with(b"\x89PNG"), "{picture}");
    }
    let read = |name| fs::read_to_string(out.path().join(name)).unwrap();
    assert_eq!(
        stormbreak_scenario::version::SUMMARY
            .read::<Summary>(read("summary.json").as_bytes())
            .unwrap(),
        results.summary
    );
    let page = read("report.html");
    assert_eq!(page.matches("src=\"data:image/png;base64,").count(), 5);
    assert_eq!(
        page.matches("src=").count() + page.matches("href=").count(),
        5
    );
    let verdict = page.find("<strong>none</strong>: 2.0× load, 100% of calls succeeded.");
    assert!(verdict.unwrap() < page.find("<table").unwrap());
}

#[test]
fn the_table_leaves_out_what_no_mode_can_show() {
    let shown = stormbreak_report::terminal(&results("plain", &["none"], 5_000_000));
    let table = "\
mode  calls  attempts  success   load  peak/s  retries/100ms   p50   p99
none      1         2     100%  2.00×       1              1  5 ms  5 ms
";
    assert!(shown.contains(table), "{shown}");
}

#[test]
fn users_text_stays_text() {
    let text = "../\"><script>\x1b[2J";
    let results = results(text, &[text], 1);
    let page = fs::read_to_string(write(&results).path().join("report.html")).unwrap();
    assert!(page.contains("&quot;&gt;&lt;script&gt;") && !page.contains("<script"));
    let shown = stormbreak_report::terminal(&results);
    assert!(shown.contains("<script>") && !shown.contains('\x1b'));
}

#[test]
fn a_run_as_long_as_time_can_be_drawn() {
    assert!(
        write(&results("long", &["a"], u64::MAX))
            .path()
            .join("a.png")
            .exists()
    );
}
