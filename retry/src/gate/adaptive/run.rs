//! Tells a run of failures that means something from one that chance would give.

use crate::gate::average::blend;

/// Failures of one kind since the last answer.
#[derive(Debug, Default)]
pub(super) struct Run {
    pub(super) length: u32,
    /// The mean number of failures between two answers.
    usual: f64,
    /// How many answers that mean rests on.
    answers: f64,
}

impl Run {
    pub(super) fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub(super) fn fail(&mut self) {
        self.length = self.length.saturating_add(1);
    }

    /// How many times longer the run is than the longest that chance explains, if the share of
    /// attempts that usually fail is `least` or more.
    pub(super) fn excess(&self, least: f64) -> f64 {
        f64::from(self.length) / self.longest(least)
    }

    fn longest(&self, least: f64) -> f64 {
        let usual = self.usual + t!("PRIOR", 0.25) / (self.answers + 1.0);
        let share = (usual / (1.0 + usual)).max(least);
        t!("SURPRISE", 7.0) / -share.ln()
    }

    pub(super) fn end(&mut self, least: f64) {
        let length = match self.length {
            0 => 0.0,
            length if f64::from(length) < self.longest(least) => f64::from(length),
            // Cut short, so that one outage does not make the next look usual.
            _ => self.usual + t!("LEARN", 0.25) * self.longest(least),
        };
        self.answers = (self.answers + 1.0).min(t!("MEMORY", 16.0));
        blend(
            &mut self.usual,
            length,
            1.0 / (self.answers + t!("W0", 1.0)),
        );
        self.length = 0;
    }
}
