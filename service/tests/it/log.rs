use std::io::{self, Write};
use std::time::Duration;

use stormbreak_measure::line;
use stormbreak_service::log::Log;

const PATIENCE: Duration = Duration::from_secs(60);

fn note(log: &Log, message: String) {
    log.write(log.now(), &line::Note::new(message));
}

struct Slow(std::fs::File);

impl Write for Slow {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        std::thread::sleep(Duration::from_millis(200));
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_slow_sink_loses_no_line_and_tears_none() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = Log::to(Slow(file.reopen().unwrap())).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..500).for_each(|_| note(&log, "x".repeat(10_000))));
        }
    });
    log.close(PATIENCE).unwrap();
    let text = std::fs::read_to_string(file.path()).unwrap();
    assert_eq!(text.lines().count(), 2000);
    assert!(text.lines().all(|line| line.len() == text.len() / 2000 - 1));
}

#[test]
fn lines_that_a_failing_sink_loses_are_counted() {
    let full_disk = io::Cursor::new([0; 0]);
    let log = Log::to(full_disk).unwrap();
    (0..3).for_each(|n| note(&log, n.to_string()));
    let error = log.close(PATIENCE).unwrap_err().to_string();
    assert!(error.starts_with("3 log lines were lost"), "{error}");
}

#[test]
fn closing_gives_up_on_a_sink_that_nobody_reads() {
    let (_unread, pipe) = io::pipe().unwrap();
    let log = Log::to(pipe).unwrap();
    note(&log, "x".repeat(2_000_000));
    let error = log
        .close(Duration::from_millis(50))
        .unwrap_err()
        .to_string();
    assert!(error.contains("nothing is reading"), "{error}");
}
