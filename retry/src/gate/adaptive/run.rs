//! Tells a run of failures that means something from one that chance would give.

use crate::gate::average::blend;

/// A run tells when chance gives it once in e⁵, or about 150, times. A false alarm costs little,
/// since the next answers end it.
const SURPRISE: f64 = 5.0;
/// The usual run is a mean over about this many answers, or a round of them if that is more, so it
/// follows a change within a moment.
const MEMORY: f64 = 16.0;
/// Failures assumed before the first answer, so that a route's first few do not tell.
const PRIOR: f64 = 0.25;
/// The share of a telling run that counts as usual, so that a failure rate that is high for good is
/// learned, while one outage does not make the next look usual.
const LEARNED: f64 = 0.25;
/// The most excused failures that count between two answers, for the same reason.
const MOST_EXCUSED: u8 = 2;

/// Failures of one kind since the last answer.
///
/// Its methods take `least`, the lowest share of attempts to expect to fail by chance.
#[derive(Debug, Default)]
pub(super) struct Run {
    length: u32,
    excused: u8,
    /// The logarithm of the answers in a round, each of which is a chance for a run to begin.
    chances: f64,
    /// The mean number of failures between two answers.
    usual: f64,
    /// How many answers that mean rests on.
    answers: f64,
}

impl Run {
    pub(super) fn len(&self) -> u32 {
        self.length
    }

    pub(super) fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub(super) fn fail(&mut self) {
        self.length = self.length.saturating_add(1);
    }

    /// Notes a failure that is known to be chance. It makes longer runs usual.
    pub(super) fn excuse(&mut self) {
        self.excused = (self.excused + 1).min(MOST_EXCUSED);
    }

    /// How many times longer the run is than the longest that chance explains.
    pub(super) fn excess(&self, least: f64) -> f64 {
        f64::from(self.length) / self.longest(least)
    }

    fn longest(&self, least: f64) -> f64 {
        let usual = self.usual + PRIOR / (self.answers + 1.0);
        let share = (usual / (1.0 + usual)).max(least);
        (SURPRISE + self.chances) / -share.ln()
    }

    pub(super) fn end(&mut self, least: f64, load: f64) {
        let length = match self.length {
            0 => 0.0,
            length if f64::from(length) < self.longest(least) => f64::from(length),
            _ => self.usual + LEARNED * self.longest(least),
        };
        let length = length + f64::from(self.excused);
        self.answers = (self.answers + 1.0).min(MEMORY.max(load));
        self.chances = load.max(1.0).ln();
        blend(&mut self.usual, length, 1.0 / (self.answers + 1.0));
        (self.length, self.excused) = (0, 0);
    }
}
