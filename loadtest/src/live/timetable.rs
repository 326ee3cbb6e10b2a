//! Staggers the lanes' starts. Two waves sent at once would each take twice as long, and look
//! flatter than they are.

use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

/// Time for a lane to set up. It also keeps apart lanes that meet the very same arrivals.
const GAP: Duration = Duration::from_millis(37);
/// Waves that cannot be kept apart by this much delay are left to overlap.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Timetable {
    busy: Vec<Range<Instant>>,
    last_start: Option<Instant>,
}

impl Timetable {
    /// Books no other start until `length` after the last.
    pub(super) fn leave_free(&mut self, length: Duration) {
        self.last_start = self.last_start.map(|last| last + length);
    }

    /// Books the earliest start at which none of `waves` meets a wave booked before.
    pub(super) fn book(&mut self, now: Instant, waves: &[Range<Duration>]) -> Instant {
        self.busy.retain(|busy| busy.end > now);
        let earliest = self.last_start.map_or(now, |last| last.max(now)) + GAP;
        let from = |start: Instant| {
            waves
                .iter()
                .map(move |wave| start + wave.start..start + wave.end)
        };
        let is_free = |wave: Range<Instant>| {
            (self.busy.iter()).all(|busy| wave.end <= busy.start || busy.end <= wave.start)
        };
        let start = std::iter::successors(Some(earliest), |&start| Some(start + GAP))
            .take_while(|&start| start <= earliest + LONGEST_DELAY)
            .find(|&start| from(start).all(is_free))
            .unwrap_or(earliest);
        self.busy.extend(from(start));
        self.last_start = Some(start);
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_waves_meet() {
        let waves =
            [0, 1000, 3000].map(|ms| Duration::from_millis(ms)..Duration::from_millis(ms + 300));
        let (mut timetable, now) = (Timetable::default(), Instant::now());
        let starts: Vec<_> = (0..6).map(|_| timetable.book(now, &waves)).collect();
        let mut all: Vec<_> = (starts.iter())
            .flat_map(|&start| waves.iter().map(move |wave| start + wave.start))
            .collect();
        all.sort();
        assert!(
            all.windows(2)
                .all(|pair| pair[1] - pair[0] >= Duration::from_millis(300))
        );
        assert!(starts[1] - starts[0] < Duration::from_millis(400));
    }
}
