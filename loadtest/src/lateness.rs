//! Whether an open-loop generator kept to its own schedule.

use std::time::Duration;

/// A burst takes tens of milliseconds to send, so less than this is not late.
const LATE: Duration = Duration::from_millis(100);
/// A few late starts, as after one hiccup of the machine, move no figure.
const TOLERATED_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lateness {
    starts: u64,
    late: u64,
    worst: Duration,
}

impl Lateness {
    /// Records one start, `delay` after it was due.
    pub(crate) fn record(&mut self, delay: Duration) {
        self.starts += 1;
        self.late += u64::from(delay > LATE);
        self.worst = self.worst.max(delay);
    }

    pub(crate) fn starts(&self) -> u64 {
        self.starts
    }

    /// A sentence if the load fell behind. `what` is the plural of what was started.
    pub(crate) fn warning(&self, what: &str) -> Option<String> {
        let Self {
            starts,
            late,
            worst,
        } = *self;
        (late as f64 > starts as f64 * TOLERATED_SHARE).then(|| {
            format!(
                "the load fell behind its schedule: {late} of {starts} {what} started over {} ms \
                 late, the worst by {} ms.",
                LATE.as_millis(),
                worst.as_millis()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_one_late_start_in_a_hundred_is_told() {
        let mut lateness = Lateness::default();
        (0..99).for_each(|_| lateness.record(LATE));
        lateness.record(Duration::from_millis(700));
        assert_eq!(lateness.warning("calls"), None);
        lateness.record(Duration::from_millis(101));
        let warning = lateness.warning("calls").unwrap();
        assert!(
            warning.contains("2 of 101 calls") && warning.contains("700 ms"),
            "{warning}"
        );
    }
}
