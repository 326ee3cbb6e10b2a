//! The two queue lengths, and the 2×2 matrices that describe motion near them.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use stormbreak_report::text::number;

use super::parameters::LARGEST;

/// Relative gap under which two figures differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// Whether `a` and `b` differ only by rounding.
pub(super) fn same(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING * a.abs().max(b.abs()).max(1e-3)
}

/// Requests queued, or a flow of them in one round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// First attempts.
    pub fresh: f64,
    /// Retries of requests that are still queued.
    pub duplicates: f64,
}

impl State {
    /// The state with these two queue lengths.
    pub const fn new(fresh: f64, duplicates: f64) -> Self {
        Self { fresh, duplicates }
    }

    /// Both kinds together.
    pub fn total(self) -> f64 {
        self.fresh + self.duplicates
    }

    pub(super) fn longer_queue(self) -> f64 {
        self.fresh.max(self.duplicates)
    }

    pub(super) fn same_as(self, other: Self) -> bool {
        same(self.fresh, other.fresh) && same(self.duplicates, other.duplicates)
    }

    /// Whether neither queue is shorter than in `other`.
    pub(super) fn covers(self, other: Self) -> bool {
        self.fresh >= other.fresh && self.duplicates >= other.duplicates
    }
}

impl Add for State {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.fresh + other.fresh, self.duplicates + other.duplicates)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", number(self.fresh), number(self.duplicates))
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let length = |part: &str| {
            let value = part.trim().parse::<f64>().ok()?;
            (0.0..=LARGEST).contains(&value).then_some(value.abs())
        };
        text.split_once(',')
            .and_then(|(fresh, duplicates)| Some(Self::new(length(fresh)?, length(duplicates)?)))
            .ok_or_else(|| format!("expected two queue lengths from 0 to {LARGEST}, such as 9,4"))
    }
}

/// How next round's queues (rows) answer one more request in this round's (columns). Fresh is first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slopes(pub [[f64; 2]; 2]);

impl Slopes {
    /// The product of each queue's effect on the other.
    pub(super) fn coupling_gain(self) -> f64 {
        self.0[0][1] * self.0[1][0]
    }

    /// The factors by which a small nudge is multiplied each round, larger first.
    ///
    /// They are real, because neither queue ever shortens the other.
    pub fn eigenvalues(self) -> [f64; 2] {
        let half_gap = (self.0[0][0] - self.0[1][1]) / 2.0;
        let spread = (half_gap * half_gap + self.coupling_gain()).max(0.0).sqrt();
        let half_trace = (self.0[0][0] + self.0[1][1]) / 2.0;
        [half_trace + spread, half_trace - spread]
    }

    /// The same slopes with the loop between the queues cut.
    pub(super) fn uncoupled(self) -> Self {
        Self([[self.0[0][0], 0.0], [0.0, self.0[1][1]]])
    }
}

impl Add for Slopes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([0, 1].map(|row| [0, 1].map(|column| self.0[row][column] + other.0[row][column])))
    }
}
