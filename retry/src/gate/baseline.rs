//! What latency to expect of a destination that has no queue.

use super::average::blend;

/// The first answers are averaged as they are, since there is nothing to compare them with.
pub(super) const EARLY_ATTEMPTS: u64 = 32;
/// An answer in less than this share of the lowest mean cannot have stood in a queue.
const PROMPT: f64 = 0.5;
/// Before any answer, latency is assumed to be this share of the timeout.
const ASSUMED: f64 = 0.15;
/// How many answers that assumption counts for.
const ASSUMED_WEIGHT: f64 = 0.5;

/// Mean latencies, in seconds.
#[derive(Debug, Default)]
pub(super) struct Baseline {
    /// The mean with no queue. It falls by itself, but rises only on evidence that there is none.
    pub(super) usual: f64,
    /// The lowest that `usual` has been.
    pub(super) lowest: f64,
    slow_mean: f64,
    early_answers: f64,
}

impl Baseline {
    #[inline]
    pub(super) fn is_unknown(&self) -> bool {
        self.early_answers == 0.0
    }

    pub(super) fn seed(&mut self, latency: f64) {
        self.early_answers += 1.0;
        blend(&mut self.usual, latency, 1.0 / self.early_answers);
        self.lowest = self.usual;
        self.slow_mean = self.usual;
    }

    #[inline]
    pub(super) fn follow_down(&mut self, latency: f64, gain: f64) {
        blend(&mut self.slow_mean, latency, (gain / 4.0).min(1.0 / 32.0));
        self.usual = self.usual.min(self.slow_mean);
        self.lowest = self.lowest.min(self.slow_mean);
    }

    /// A queue delays every answer, so a prompt one shows that the `recent` mean is a long tail.
    #[inline]
    pub(super) fn note_answer(&mut self, latency: f64, recent: f64, gain: f64) {
        if latency < self.lowest * PROMPT && recent > self.usual {
            self.rise_to(self.usual + (recent - self.usual) * gain.min(0.25));
        }
    }

    pub(super) fn rise_to(&mut self, latency: f64) {
        self.usual = self.usual.max(latency);
        self.slow_mean = self.slow_mean.max(self.usual);
    }

    /// Lets a rise lapse, so that one made in error does not keep a queue standing.
    pub(super) fn doubt(&mut self, gain: f64) {
        blend(&mut self.usual, self.lowest, gain);
    }

    /// The unit in which a delay is surprising. It leans on an assumption while answers are few.
    #[inline]
    pub(super) fn scale(&self, timeout: f64) -> f64 {
        let assumed = ASSUMED * timeout * ASSUMED_WEIGHT;
        (self.usual * self.early_answers + assumed) / (self.early_answers + ASSUMED_WEIGHT)
    }
}
