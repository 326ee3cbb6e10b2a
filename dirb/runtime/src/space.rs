//! The choices that a model can make, and the budget that each one means.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use stormbreak_measure::Knobs;

/// The values of Istio's `percent` that a model chooses from.
pub const PERCENTS: [f64; 6] = [0.0, 5.0, 10.0, 20.0, 35.0, 50.0];
/// The values of Istio's `minRetryConcurrency` that a model chooses from.
pub const MINIMUMS: [u32; 6] = [0, 1, 2, 3, 5, 8];
const REFILLS: [f64; 7] = [0.0, 2.0, 5.0, 10.0, 25.0, 50.0, 100.0];
const CAPACITIES: [f64; 6] = [1.0, 5.0, 10.0, 25.0, 50.0, 100.0];
const EARNINGS: [f64; 5] = [0.0, 0.05, 0.1, 0.25, 0.5];
/// The furthest that `bucket-steps` moves along a grid in one decision.
const LONGEST_STEP: usize = 2;

/// What a model controls. Each knob is a choice of its own, made by one head of the network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionSpace {
    /// An Istio retry budget's percent and minimum.
    #[default]
    Istio,
    /// A token bucket's refill rate and capacity, set outright.
    Bucket,
    /// The same two, each moved by at most two grid steps.
    BucketSteps,
    /// The same two, set outright, and the tokens that a success earns.
    BucketEarn,
}

impl ActionSpace {
    /// Every action space.
    pub const ALL: [Self; 4] = [
        Self::Istio,
        Self::Bucket,
        Self::BucketSteps,
        Self::BucketEarn,
    ];

    /// The name used on the command line and in model files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Istio => "istio",
            Self::Bucket => "bucket",
            Self::BucketSteps => "bucket-steps",
            Self::BucketEarn => "bucket-earn",
        }
    }

    /// How many choices each head has.
    pub fn heads(self) -> &'static [usize] {
        match self {
            Self::Istio => const { &[PERCENTS.len(), MINIMUMS.len()] },
            Self::Bucket => const { &[REFILLS.len(), CAPACITIES.len()] },
            Self::BucketSteps => &[2 * LONGEST_STEP + 1; 2],
            Self::BucketEarn => const { &[REFILLS.len(), CAPACITIES.len(), EARNINGS.len()] },
        }
    }

    /// The budget that a run starts with, and that a controller falls back to.
    pub fn start(self) -> Knobs {
        match self {
            Self::Istio => Knobs::ISTIO_DEFAULT,
            _ => Knobs::Bucket {
                refill_per_second: 10.0,
                capacity: 25.0,
                success_reward: 0.0,
            },
        }
    }

    /// The tightest budget in this space.
    pub fn closed(self) -> Knobs {
        let outright = if self == Self::BucketSteps {
            Self::Bucket
        } else {
            self
        };
        outright.knobs(&[], self.start())
    }

    /// The name of each head's knob.
    pub fn knob_names(self) -> &'static [&'static str] {
        match self {
            Self::Istio => &["percent", "minimum"],
            Self::Bucket | Self::BucketSteps => &["refill", "capacity"],
            Self::BucketEarn => &["refill", "capacity", "earning"],
        }
    }

    /// Whether `knobs` is the kind of budget that this space sets.
    pub fn controls(self, knobs: Knobs) -> bool {
        (self == Self::Istio) == matches!(knobs, Knobs::Istio { .. })
    }

    /// The budget that one choice per head leads to from `current`.
    pub fn knobs(self, choices: &[usize], current: Knobs) -> Knobs {
        let choice = |head: usize| choices.get(head).copied().unwrap_or(0);
        let bucket = |refill, capacity, earning| Knobs::Bucket {
            refill_per_second: pick(&REFILLS, refill),
            capacity: pick(&CAPACITIES, capacity),
            success_reward: pick(&EARNINGS, earning),
        };
        match self {
            Self::Istio => Knobs::istio(pick(&PERCENTS, choice(0)), pick(&MINIMUMS, choice(1))),
            Self::Bucket => bucket(choice(0), choice(1), 0),
            Self::BucketEarn => bucket(choice(0), choice(1), choice(2)),
            Self::BucketSteps => {
                let from = grid_position(current);
                let moved = |head: usize| (from[head] + choice(head)).saturating_sub(LONGEST_STEP);
                bucket(moved(0), moved(1), 0)
            }
        }
    }
}

/// For each knob, the index of the nearest value on its grid.
pub fn grid_position(knobs: Knobs) -> [usize; 3] {
    match knobs {
        Knobs::Istio { percent, minimum } => [
            nearest(&PERCENTS, percent),
            nearest(&MINIMUMS.map(f64::from), minimum.into()),
            0,
        ],
        Knobs::Bucket {
            refill_per_second,
            capacity,
            success_reward,
        } => [
            nearest(&REFILLS, refill_per_second),
            nearest(&CAPACITIES, capacity),
            nearest(&EARNINGS, success_reward),
        ],
    }
}

fn pick<T: Copy>(grid: &[T], index: usize) -> T {
    grid[index.min(grid.len() - 1)]
}

fn nearest(grid: &[f64], value: f64) -> usize {
    grid.windows(2)
        .filter(|pair| value > pair[0].midpoint(pair[1]))
        .count()
}

impl fmt::Display for ActionSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for ActionSpace {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|space| space.name() == name)
            .ok_or_else(|| {
                format!(
                    "the action spaces are {}",
                    Self::ALL.map(Self::name).join(", ")
                )
            })
    }
}
