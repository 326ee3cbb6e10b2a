//! Converts between real instants and the core's time.

use std::sync::LazyLock;
use std::time::Instant;

use crate::time::{Time, nanos};

static ANCHOR: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The anchor's own time. It is well above zero, since a paused clock can lag behind the anchor.
const ANCHOR_NANOS: u64 = 1 << 52;

#[inline]
pub(crate) fn time_of(instant: Instant) -> Time {
    match instant.checked_duration_since(*ANCHOR) {
        Some(later) => Time::from_nanos(ANCHOR_NANOS) + later,
        None => before_anchor(instant),
    }
}

#[cold]
fn before_anchor(instant: Instant) -> Time {
    Time::from_nanos(ANCHOR_NANOS.saturating_sub(nanos(*ANCHOR - instant)))
}

/// The time on tokio's clock, which tests can pause.
#[cfg(feature = "tokio")]
#[inline]
pub(crate) fn tokio_now() -> Time {
    time_of(tokio::time::Instant::now().into_std())
}

/// A timer for `time`. One too far off for some platforms' instants is brought in to 80 years.
#[cfg(feature = "tokio")]
pub(crate) fn sleep_until(time: Time) -> tokio::time::Sleep {
    const FAR: std::time::Duration = std::time::Duration::from_secs(80 * 365 * 86_400);
    let anchor = Time::from_nanos(ANCHOR_NANOS);
    let instant = match ANCHOR.checked_sub(anchor.since(time)) {
        Some(earlier) => earlier + time.since(anchor).min(FAR),
        None => *ANCHOR,
    };
    tokio::time::sleep_until(instant.into())
}
