//! How far a live run has come: a bar on a terminal, and a line now and then anywhere else.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::interval;

use super::comparison::Part;

const BAR_EVERY: Duration = Duration::from_millis(200);
const LINE_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Progress {
    title: String,
    expected_calls: u64,
    lanes: usize,
    pub(super) calls_ended: AtomicU64,
    pub(super) lanes_ended: AtomicU64,
}

impl Progress {
    pub(super) fn new(round: &[Part]) -> Self {
        let names: Vec<_> = round.iter().map(|(run, _)| &*run.scenario.name).collect();
        let calls =
            |(run, lanes): &Part| run.scenario.topology().expected_calls() * lanes.len() as f64;
        Self {
            title: names.join(", ").replace(char::is_control, " "),
            expected_calls: round.iter().map(calls).sum::<f64>() as u64,
            lanes: round.iter().map(|(_, lanes)| lanes.len()).sum(),
            calls_ended: AtomicU64::new(0),
            lanes_ended: AtomicU64::new(0),
        }
    }

    /// Keeps the display up to date, and clears it when dropped.
    pub(super) async fn show(&self) -> Infallible {
        let style = ProgressStyle::with_template("{bar:30} {elapsed:>3}  {wide_msg}");
        let bar = ProgressBar::new(self.expected_calls)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        let mut ticks = interval(if bar.is_hidden() {
            LINE_EVERY
        } else {
            BAR_EVERY
        });
        loop {
            ticks.tick().await;
            let calls = self.calls_ended.load(Ordering::Relaxed);
            let lanes = self.lanes_ended.load(Ordering::Relaxed);
            let status = format!(
                "{}: {calls} of about {} calls ended, {lanes} of {} lanes done",
                self.title, self.expected_calls, self.lanes
            );
            if bar.is_hidden() {
                let _ = writeln!(io::stderr(), "{status}");
            }
            bar.set_position(calls);
            bar.set_message(status);
        }
    }
}
