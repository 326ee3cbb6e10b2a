//! Whether a service is short of workers, so that its calls cannot afford to wait.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::time::Time;

/// A shortage lasts at least this long after a sign of it, or after a call was turned away.
const LINGERS: Duration = Duration::from_secs(1);
/// Calls that are turned away renew it for this long after the last sign. Then they wait again, which
/// shows whether the workers still run out.
const RENEWABLE: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub(crate) struct Strain {
    short_until: AtomicU64,
    last_sign: AtomicU64,
    pub(crate) turned_away: AtomicU64,
}

impl Strain {
    /// The next sign may take as long to come as the request that gave this one `took`.
    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(crate) fn is_short(&self, took: Duration, now: Time) {
        self.last_sign.fetch_max(now.as_nanos(), Relaxed);
        self.prolong(now + took.clamp(LINGERS, RENEWABLE));
    }

    /// Asked by a call that would otherwise wait. One that is turned away renews the shortage,
    /// since it may be only that which keeps the workers free.
    pub(crate) fn turns_away(&self, now: Time) -> bool {
        let is_short = now.as_nanos() < self.short_until.load(Relaxed);
        if is_short {
            let latest = Time::from_nanos(self.last_sign.load(Relaxed)) + RENEWABLE;
            self.prolong(latest.min(now + LINGERS));
            self.turned_away.fetch_add(1, Relaxed);
        }
        is_short
    }

    fn prolong(&self, until: Time) {
        self.short_until.fetch_max(until.as_nanos(), Relaxed);
    }
}
