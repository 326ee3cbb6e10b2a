//! The core's notion of time, which a driver or a simulator hands to it.

use std::ops::Add;
use std::time::Duration;

/// Nanoseconds since an origin that the driver chooses. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The origin.
    pub const ZERO: Self = Self(0);
    /// Later than any time that a clock will show.
    pub const NEVER: Self = Self(u64::MAX);

    /// The time `nanos` after the origin.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the origin.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The time from `earlier` to `self`, or zero if that is negative.
    #[inline]
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    #[inline]
    pub(crate) const fn plus_nanos(self, nanos: u64) -> Self {
        Self(self.0.saturating_add(nanos))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        self.plus_nanos(nanos(duration))
    }
}

/// `duration` in nanoseconds, saturating at 584 years.
#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// Seconds from `earlier` to `now`.
#[inline]
pub(crate) fn secs(earlier: Time, now: Time) -> f64 {
    now.as_nanos().saturating_sub(earlier.as_nanos()) as f64 * 1e-9
}

/// `seconds` after `time`.
pub(crate) fn later(time: Time, seconds: f64) -> Time {
    time.plus_nanos((seconds * 1e9) as u64)
}

/// `seconds` before `time`.
pub(crate) fn earlier(time: Time, seconds: f64) -> Time {
    Time::from_nanos(time.as_nanos().saturating_sub((seconds * 1e9) as u64))
}
