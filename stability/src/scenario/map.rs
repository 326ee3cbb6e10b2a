//! Time to recover, over a grid of loads and stall lengths.

use serde::{Deserialize, Serialize};

use super::experiment::Engine;
use super::reach::Reach;

const LOADS: u32 = 15;

/// Stalls double from 2 to the first of these powers, in seconds, to 2 to the last, before
/// they are stretched.
const STALL_POWERS: std::ops::RangeInclusive<i32> = -4..=5;

/// After this many cells in a row or column have stuck, those beyond are taken to stick too.
const STUCK_IN_A_ROW: usize = 2;

/// How long recovery takes for each load and stall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecoveryMap {
    /// The service of a graph that is stalled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// Calls a second: the middles of equal steps up to capacity, or past it for loops.
    pub loads: Vec<f64>,
    /// Stall lengths, each twice the last.
    pub stalls_s: Vec<f64>,
    /// A row for each stall and a column for each load. Null where it does not heal in time.
    pub recovery_s: Vec<Vec<Option<f64>>>,
}

impl RecoveryMap {
    pub(super) fn survey(engine: &impl Engine, reach: Reach, service: usize) -> Self {
        let (ceiling, stretch) = (reach.dimensions.ceiling, f64::from(reach.stretch));
        let middle = |step| (f64::from(step) + 0.5) * ceiling / f64::from(LOADS);
        let loads: Vec<f64> = (0..LOADS).map(middle).collect();
        let stalls_s: Vec<f64> = STALL_POWERS
            .map(|power| stretch * 2_f64.powi(power))
            .collect();
        let mut stuck_below = vec![0; loads.len()];
        let row = |&stall: &f64| {
            let mut stuck_before = 0;
            let cell = |(&load, stuck_below): (&f64, &mut usize)| {
                let hopeful = stuck_before.max(*stuck_below) < STUCK_IN_A_ROW;
                let recovery = hopeful
                    .then(|| engine.recovery(load, reach.stall(service, stall)))
                    .flatten();
                for stuck in [&mut stuck_before, stuck_below] {
                    *stuck = if recovery.is_some() { 0 } else { *stuck + 1 };
                }
                recovery.map(|secs| (secs * 10.0).round() / 10.0)
            };
            loads.iter().zip(&mut stuck_below).map(cell).collect()
        };
        let recovery_s = stalls_s.iter().map(row).collect();
        Self {
            service: None,
            loads,
            stalls_s,
            recovery_s,
        }
    }
}
