//! How long to wait before a retry.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use fastrand::Rng;

use crate::time::nanos;

/// The formula for the wait before a retry.
///
/// Before retry `n`, counted from 1, `top = min(cap, base × factor^(n−1))`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum BackoffKind {
    /// Never retries, whatever `max_attempts` says.
    None,
    /// Does not wait.
    Immediate,
    /// Waits `top`. Callers that failed together retry together.
    Exponential,
    /// Waits between 0 and `top`, which spreads callers the most.
    FullJitter,
    /// Waits between `top / 2` and `top`.
    EqualJitter,
    /// Waits between `base` and three times the previous wait, cut to `cap`; ignores `factor`.
    ///
    /// This is the published formula, and in a long outage its waits pile up at `cap`.
    DecorrelatedJitter,
    /// Waits between 0.8 and 1.2 times `top`, as gRPC does.
    ProportionalJitter,
}

/// A formula with its numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub(crate) kind: BackoffKind,
    pub(crate) base: Duration,
    pub(crate) factor: f64,
    pub(crate) cap: Duration,
}

impl Schedule {
    /// The longest wait before retry number `retry`, in nanoseconds.
    #[inline]
    pub(crate) fn top(&self, retry: u32) -> u64 {
        let exponent = i32::try_from(retry.saturating_sub(1)).unwrap_or(i32::MAX);
        // The cast saturates, and turns the NaN of 0 × ∞ into 0.
        let grown = (nanos(self.base) as f64 * self.factor.powi(exponent)) as u64;
        grown.min(nanos(self.cap))
    }

    /// The most that the waits before `retries` retries add up to.
    #[cfg(feature = "unstable")]
    pub(crate) fn longest_waits(&self, retries: u32) -> Duration {
        /// Waits never shrink, so the last stands for all that follow these.
        const SUMMED: u32 = 1000;
        let longest = |retry: u32| {
            Duration::from_nanos(match self.kind {
                BackoffKind::None | BackoffKind::Immediate => 0,
                BackoffKind::Exponential | BackoffKind::FullJitter | BackoffKind::EqualJitter => {
                    self.top(retry)
                }
                BackoffKind::ProportionalJitter => {
                    self.top(retry).saturating_add(self.top(retry) / 5)
                }
                BackoffKind::DecorrelatedJitter => {
                    let factor = 3.0;
                    Self { factor, ..*self }.top(retry.saturating_add(1))
                }
            })
        };
        let rest = longest(retries).saturating_mul(retries.saturating_sub(SUMMED));
        ((1..=retries.min(SUMMED)).map(longest)).fold(rest, Duration::saturating_add)
    }
}

/// One call's sequence of waits.
#[derive(Debug)]
pub(crate) struct Waits {
    seed: Option<u64>,
    /// Zero before the first.
    previous: u64,
}

impl Waits {
    /// With no seed, one is drawn at the first wait, so a call that succeeds pays for none.
    #[inline]
    pub(crate) fn new(seed: Option<u64>) -> Self {
        Self { seed, previous: 0 }
    }

    /// Takes a seed from `draw` if it has none yet.
    pub(crate) fn seed_with(&mut self, draw: impl FnOnce() -> Option<u64>) {
        self.seed = self.seed.or_else(draw);
    }

    /// The wait before retry number `retry`, counted from 1.
    #[inline]
    pub(crate) fn before(&mut self, retry: u32, schedule: &Schedule) -> Duration {
        let wait = match schedule.kind {
            BackoffKind::None | BackoffKind::Immediate => 0,
            BackoffKind::Exponential => schedule.top(retry),
            BackoffKind::FullJitter => self.between(0, schedule.top(retry)),
            BackoffKind::EqualJitter => {
                let top = schedule.top(retry);
                self.between(top.div_ceil(2), top)
            }
            BackoffKind::ProportionalJitter => {
                let top = schedule.top(retry);
                self.between(top - top / 5, top.saturating_add(top / 5))
            }
            BackoffKind::DecorrelatedJitter => {
                let base = nanos(schedule.base);
                let previous = if self.previous == 0 {
                    base
                } else {
                    self.previous
                };
                let highest = previous.saturating_mul(3);
                self.between(base, highest).min(nanos(schedule.cap))
            }
        };
        self.previous = wait;
        Duration::from_nanos(wait)
    }

    /// Spreads callers upward from a server's `asked` wait, by a quarter of it and at most `room`.
    pub(crate) fn spread_above(&mut self, asked: Duration, room: Duration) -> Duration {
        let extra = self.between(0, nanos(room.min(asked / 4)));
        asked.saturating_add(Duration::from_nanos(extra))
    }

    /// Spreads callers downward from the longest wait that they can take, by a fifth of it.
    pub(crate) fn spread_below(&mut self, longest: Duration) -> Duration {
        longest - Duration::from_nanos(self.between(0, nanos(longest / 5)))
    }

    /// A random number from 0 to 1 that leaves the sequence of waits as it is.
    pub(crate) fn peek_fraction(&self) -> f64 {
        let mut aside = Self::new(self.seed.map(|seed| !seed));
        aside.between(0, u32::MAX.into()) as f64 / f64::from(u32::MAX)
    }

    #[inline]
    fn between(&mut self, low: u64, high: u64) -> u64 {
        // Each `RandomState` has new keys that stem from the system's entropy.
        let seed = self.seed.unwrap_or_else(|| RandomState::new().hash_one(0));
        let mut rng = Rng::with_seed(seed);
        let drawn = rng.u64(low..=high.max(low));
        self.seed = Some(rng.get_seed());
        drawn
    }
}
