//! Whether answers get slower as the limit lets more through. If they do not, their delay is not a
//! queue that holding calls would shorten, however much quicker a few answers are.

use super::answers::Answers;

/// Latency is compared once the load has changed by this factor, which is less than a drain's.
const MOVE: f64 = 1.4;
/// How far latency follows the load, on logarithmic scales. By Little's law a queue gives 1. Below
/// the first there is none, and above the second there is one again.
const FLAT: f64 = 0.25;
const STEEP: f64 = 0.6;

/// Spans are in seconds.
#[derive(Debug, Default)]
pub(super) struct Gradient {
    /// The mean load and latency when they were last compared.
    anchor: Option<(f64, f64)>,
    /// The longest delay since then.
    delay: f64,
    /// A delay that has been seen not to depend on the load, or 0.
    pub(super) unqueued: f64,
}

impl Gradient {
    /// Follows each new answer.
    pub(super) fn follow(&mut self, answers: &Answers) {
        // Means of fewer answers are mostly chance.
        if !answers.has_streak() {
            return;
        }
        let (load, latency) = *(self.anchor).get_or_insert((answers.load, answers.latency));
        self.delay = self.delay.max(answers.delay);
        let moved = (answers.load / load).ln();
        if moved.abs() <= MOVE.ln() {
            return;
        }
        let delay = std::mem::take(&mut self.delay);
        let gradient = (answers.latency / latency).ln() / moved;
        if gradient.abs() < FLAT {
            self.unqueued = delay;
        } else if gradient > STEEP {
            self.unqueued = 0.0;
        }
        self.anchor = Some((answers.load, answers.latency));
    }
}
