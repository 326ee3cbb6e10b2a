//! Whether a service is short of workers, so that its calls cannot afford to wait.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::time::{Time, nanos};

#[derive(Debug, Default)]
pub(crate) struct Strain {
    short_until: AtomicU64,
    /// For how many nanoseconds a shortage is taken to last after the last sign of it.
    lingers: AtomicU64,
    pub(crate) turned_away: AtomicU64,
}

impl Strain {
    pub(crate) fn is_short_for(&self, lingers: Duration, now: Time) {
        self.lingers.store(nanos(lingers), Relaxed);
        self.short_until.store((now + lingers).as_nanos(), Relaxed);
    }

    /// Asked by a call that would otherwise wait. One that is turned away renews the shortage,
    /// since it may be only that which keeps the workers free.
    pub(crate) fn turns_away(&self, now: Time) -> bool {
        let is_short = now.as_nanos() < self.short_until.load(Relaxed);
        if is_short {
            self.is_short_for(Duration::from_nanos(self.lingers.load(Relaxed)), now);
            self.turned_away.fetch_add(1, Relaxed);
        }
        is_short
    }
}
