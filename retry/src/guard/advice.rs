//! What a failed request's caller is told about retrying it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

#[cfg(feature = "unstable")]
use crate::Verdict;
use crate::budget::{Tokens, millionths};
use crate::serving::GaveUp;
use crate::time::Time;

/// A failure among successes may be chance, which one more retry would mend. These are the most such
/// retries that can be saved up, and what each success earns of one.
const CHANCES: (f64, f64) = (20.0, 2.0);
/// Trouble is expected to last this many times as long as it has.
const OUTLASTS: u32 = 2;
/// Trouble is over once it has given no sign for this long, or for twice a caller's patience.
const LULL: Duration = Duration::from_secs(2);
/// A caller is asked to wait at most this many times its patience, and never longer than most
/// clients agree to.
const LONGEST_WAIT: (u32, Duration) = (10, Duration::from_secs(60));

/// What an answer says of retrying.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Advice {
    /// Nothing, so the caller does as it would.
    #[default]
    None,
    /// The trouble may be over after this many milliseconds. A caller with less time should wait
    /// as long as it can.
    Later(u32),
    /// A retry would only multiply the load.
    Never,
}

impl Advice {
    /// What the HTTP adapters make of a 503 that says this.
    #[cfg(feature = "unstable")]
    pub fn verdict(self) -> Verdict {
        match self {
            Self::None => Verdict::transient(),
            Self::Later(millis) => Verdict::overloaded(Duration::from_millis(millis.into())),
            Self::Never => Verdict::transient().not_repeatable(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Adviser {
    chances: Tokens,
    /// When the present trouble began, and when it was last seen.
    trouble: [AtomicU64; 2],
    pub(super) forbidden: AtomicU64,
}

impl Default for Adviser {
    fn default() -> Self {
        let chances = Tokens::default();
        chances.configure(CHANCES.0, CHANCES.1, false);
        Self {
            chances,
            trouble: Default::default(),
            forbidden: AtomicU64::new(0),
        }
    }
}

impl Adviser {
    #[inline]
    pub(super) fn succeeded(&self) {
        self.chances.earn_reward();
    }

    /// A first attempt that has cost no retries below may always come back once.
    pub(super) fn advise(
        &self,
        gave_up: GaveUp,
        is_retry: bool,
        patience: Duration,
        now: Time,
    ) -> Advice {
        let [began, seen] = &self.trouble;
        let last = Time::from_nanos(seen.swap(now.as_nanos(), Relaxed));
        if last == Time::ZERO || now.since(last) > LULL.max(2 * patience) {
            began.store(now.as_nanos(), Relaxed);
        }
        let age = now.since(Time::from_nanos(began.load(Relaxed)));
        let wait = (age.saturating_mul(OUTLASTS).saturating_add(patience / 4))
            .min(LONGEST_WAIT.1)
            .min(LONGEST_WAIT.0 * patience);
        let later = Advice::Later((wait.as_millis() as u32).max(1));
        let has_chance = || self.chances.try_spend(millionths(1.0), None);
        let advice = match gave_up {
            GaveUp::Early if !is_retry || has_chance() => later,
            GaveUp::AfterRetries if has_chance() => Advice::None,
            _ => Advice::Never,
        };
        self.forbidden
            .fetch_add((advice == Advice::Never).into(), Relaxed);
        advice
    }
}
