//! Notices when the process stands still. A pause can start few calls late, or none, and still
//! time out every attempt in flight.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Less than this is no pause. Sending a large burst can keep every core busy for about as long.
const SHORTEST: Duration = Duration::from_millis(100);
/// One pause may be this long, and so may all together...
const TOLERATED: Duration = Duration::from_millis(500);
/// ...or this share of a long run.
const TOLERATED_SHARE: f64 = 0.01;

#[derive(Debug)]
pub(super) struct Pauses {
    began: Instant,
    last_look: Instant,
    longest: Duration,
    total: Duration,
}

impl Pauses {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            began: now,
            last_look: now,
            longest: Duration::ZERO,
            total: Duration::ZERO,
        }
    }

    pub(super) async fn watch(&mut self) -> Infallible {
        loop {
            sleep(LOOK_EVERY).await;
            self.look();
        }
    }

    fn look(&mut self) {
        let before = std::mem::replace(&mut self.last_look, Instant::now());
        let late = (self.last_look - before).saturating_sub(LOOK_EVERY);
        if late > SHORTEST {
            (self.longest, self.total) = (self.longest.max(late), self.total + late);
        }
    }

    /// A sentence if the pauses matter.
    pub(super) fn warning(mut self) -> Option<String> {
        self.look();
        let in_all = TOLERATED.max(self.began.elapsed().mul_f64(TOLERATED_SHARE));
        let [total, longest] = [self.total, self.longest].map(|it| it.as_millis());
        (self.longest > TOLERATED || self.total > in_all)
            .then(|| format!("the process stood still for {total} ms, {longest} ms of it at once."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_long_pause_is_told_and_so_are_many_short_ones() {
        for (pauses_ms, is_told) in [
            (&[350][..], false),
            (&[2000], true),
            (&[350; 4], true),
            (&[50; 40], false),
        ] {
            let mut pauses = Pauses::new();
            for &ms in pauses_ms {
                sleep(Duration::from_millis(ms)).await;
                pauses.look();
            }
            assert_eq!(pauses.warning().is_some(), is_told, "{pauses_ms:?}");
        }
    }
}
