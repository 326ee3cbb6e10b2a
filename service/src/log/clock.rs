//! Wall-clock time, counted on the monotonic clock, so that a run's timestamps keep their spacing
//! when the system's time is set.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use stormbreak_measure::line::Timestamp;

#[derive(Debug)]
pub(super) struct Clock {
    origin: Instant,
    origin_micros: AtomicI64,
}

impl Clock {
    pub(super) fn get() -> &'static Self {
        static CLOCK: LazyLock<Clock> = LazyLock::new(|| Clock {
            origin: Instant::now(),
            origin_micros: jiff::Timestamp::now().as_microsecond().into(),
        });
        &CLOCK
    }

    pub(super) fn timestamp(&self, instant: Instant) -> Timestamp {
        Timestamp::from_micros(self.origin_micros.load(Ordering::Relaxed))
            .after(instant.saturating_duration_since(self.origin))
    }

    /// Catches up after a jump, such as a laptop's sleep, which the monotonic clock does not see.
    /// Agents in different processes would otherwise disagree from then on.
    pub(super) fn follow_the_wall(&self) {
        const JUMP_MICROS: i64 = 1_000_000;
        let ours = self.timestamp(Instant::now()).as_micros();
        let gap = jiff::Timestamp::now().as_microsecond() - ours;
        if gap.abs() > JUMP_MICROS {
            self.origin_micros.fetch_add(gap, Ordering::Relaxed);
        }
    }
}
