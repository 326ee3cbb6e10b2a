//! What a graph's results come to, in sentences.

use stormbreak_measure::results::Results;

use crate::graph::{self, Lane};

/// What stands above [`Findings::loose_timeouts`].
pub(crate) const LOOSE_TIMEOUTS: &str = "Timeouts do not nest, so work can go on for a caller that \
    has gone, unless the service cancels it:";

/// What there is to say of a graph of services. All of it is empty for one backend.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Where load multiplied, and by how much.
    pub load: Option<String>,
    /// Which service fell first, and when.
    pub fall: Option<String>,
    /// Hops that may outlast the attempt that waits for them, each with its remedy.
    pub loose_timeouts: Vec<String>,
}

impl Findings {
    /// Reads them off `results`.
    pub fn of(results: &Results) -> Self {
        Self::of_lanes(results, &graph::lanes(results))
    }

    pub(crate) fn of_lanes(results: &Results, lanes: &[Lane]) -> Self {
        // Each sentence sets the modes against each other, so one that is unsound spoils it.
        let is_sound = lanes.iter().all(|lane| lane.mode.soundness.sound);
        Self {
            load: graph::multiplied(lanes).filter(|_| is_sound),
            fall: graph::first_falls(lanes, results.summary.runs).filter(|_| is_sound),
            loose_timeouts: graph::loose_timeouts(lanes),
        }
    }

    pub(crate) fn sentences(&self) -> impl Iterator<Item = &String> {
        self.load.iter().chain(&self.fall)
    }
}
