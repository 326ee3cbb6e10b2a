//! The clock that both engines hand to the scenario's state machines.

use std::time::Duration;

/// Nanoseconds: a span, or an instant counted from the start of the load.
pub type Nanos = u64;

/// One millisecond.
pub const MILLISECOND: Nanos = 1_000_000;
/// One second.
pub const SECOND: Nanos = 1_000 * MILLISECOND;
/// Later than anything happens.
pub const NEVER: Nanos = Nanos::MAX;

/// A duration in nanoseconds, saturating at 584 years.
pub fn nanos(duration: Duration) -> Nanos {
    u64::try_from(duration.as_nanos()).unwrap_or(Nanos::MAX)
}
