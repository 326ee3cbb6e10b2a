//! How much better one candidate is than another, and whether luck could explain it.

use stormbreak_measure::statistics::{mean, standard_error};

use super::climb::WORTHWHILE_GAIN;
use super::trial::Trial;

/// Student's t for a 95% interval from 2 runs, from 3 and so on. The last serves for any more.
const STUDENTS_T: [f64; 12] = [12.7, 4.3, 3.2, 2.8, 2.6, 2.4, 2.4, 2.3, 2.3, 2.2, 2.2, 2.1];

/// The difference in score, which is the success rate less the price of load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gain {
    /// The mean over the seeds.
    pub score: f64,
    /// Half the width of its 95% interval. One run gives none.
    pub noise: Option<f64>,
}

impl Gain {
    /// Both must have met the same seeds.
    pub(super) fn of(trial: &Trial, rival: &Trial) -> Self {
        let pairs = trial.scores.iter().zip(&rival.scores);
        let gains: Vec<f64> = pairs.map(|(own, rivals)| own - rivals).collect();
        let t = STUDENTS_T[gains.len().saturating_sub(2).min(STUDENTS_T.len() - 1)];
        Self {
            noise: standard_error(&gains).map(|error| t * error),
            score: mean(gains).unwrap_or(0.0),
        }
    }

    /// Whether it is both beyond noise and large enough to matter.
    pub fn is_real(&self) -> bool {
        (self.noise).is_some_and(|noise| self.score > noise.max(WORTHWHILE_GAIN))
    }
}
