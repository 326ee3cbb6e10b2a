//! Notices when the process stands still. A pause can start few calls late, or none, and still
//! time out every attempt in flight.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Sending a large burst can keep every core busy for a good part of this.
const TOLERATED: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Pauses {
    last_look: Instant,
    longest: Duration,
}

impl Pauses {
    pub(super) fn new() -> Self {
        Self {
            last_look: Instant::now(),
            longest: Duration::ZERO,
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
        self.longest = (self.last_look - before)
            .saturating_sub(LOOK_EVERY)
            .max(self.longest);
    }

    /// A sentence if there was a pause that matters.
    pub(super) fn warning(mut self) -> Option<String> {
        self.look();
        let longest = self.longest.as_millis();
        (self.longest > TOLERATED).then(|| format!("the process stood still for {longest} ms."))
    }
}
