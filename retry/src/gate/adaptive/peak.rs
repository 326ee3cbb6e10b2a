//! Recognises a full queue that refuses at once, and so causes no timeout.

/// Refusals that tell, with no answer at a higher load between them. Errors that have nothing to do
/// with load seldom fall this often on just the attempts that pass the peak.
const REFUSALS: u32 = 3;
/// The fewest answers in a round, so that the peak of a light load is not one attempt's luck.
const SHORTEST_ROUND: f64 = 8.0;

/// The most attempts in flight at which one was lately answered.
#[derive(Debug, Default)]
pub(super) struct Peak {
    this_round: f64,
    last_round: f64,
    /// Answers in this round.
    answers: f64,
    refusals: u32,
}

impl Peak {
    pub(super) fn load(&self) -> f64 {
        self.this_round.max(self.last_round)
    }

    pub(super) fn answered(&mut self, load: f64) {
        if load > self.load() {
            self.refusals = 0;
        }
        self.this_round = self.this_round.max(load);
        self.answers += 1.0;
        if self.answers >= self.this_round.max(SHORTEST_ROUND) {
            (self.last_round, self.this_round, self.answers) = (self.this_round, 0.0, 0.0);
        }
    }

    /// Notes a refusal of an attempt that passed the peak, and says whether there have been enough.
    pub(super) fn refused(&mut self) -> bool {
        self.refusals = self.refusals.saturating_add(1);
        self.refusals >= REFUSALS
    }
}
