//! Whether a service is short of workers, which it is never told the number of.
//!
//! Then its requests queue for one, which shows in the time that they take apart from their calls.
//! As in CoDel, a long tail makes some of them slow, and only a queue makes them all so.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use crate::time::{Time, nanos};

/// Routes beyond this many share a record, as do a few within it.
const ROUTES: usize = 64;
/// A request has queued if it took over twice its route's usual time, and a little more: this
/// long, or this share of its caller's patience if that is less.
const SLACK: (Duration, u32) = (Duration::from_millis(20), 50);
/// So many of those in a row are no chance.
const RUN: u32 = 8;
/// The usual time is a mean over about this many requests. Those of a run count for less, so that
/// a slowdown that lasts is learned, but not in the time that it takes to act on it.
const MEMORY: f64 = 64.0;
const MEMORY_IN_A_RUN: f64 = 4096.0;

/// Threads that race lose an update, which an estimate can spare.
#[derive(Debug)]
pub(crate) struct Strain {
    routes: [Route; ROUTES],
    short_until: AtomicU64,
    /// For how many nanoseconds a shortage is taken to last after the last sign of it.
    lingers: AtomicU64,
    pub(crate) turned_away: AtomicU64,
}

#[derive(Debug, Default)]
struct Route {
    /// In nanoseconds, or 0 before the first request.
    usual: AtomicU64,
    run: AtomicU32,
    /// After how many nanoseconds callers leave a queue, or 0 before one has.
    patience: AtomicU64,
}

impl Default for Strain {
    fn default() -> Self {
        Self {
            routes: std::array::from_fn(|_| Route::default()),
            short_until: AtomicU64::new(0),
            lingers: AtomicU64::new(0),
            turned_away: AtomicU64::new(0),
        }
    }
}

#[cfg_attr(not(any(feature = "tower-05", feature = "unstable")), allow(dead_code))]
impl Strain {
    /// Notes the time that a request took apart from its calls, and says whether it was one of a
    /// run that queued. One that was not answered would have taken longer.
    pub(crate) fn served(
        &self,
        endpoint: u64,
        own_time: Duration,
        is_answered: bool,
        patience: Duration,
    ) -> bool {
        let route = self.route(endpoint);
        let (took, usual) = (nanos(own_time).max(1), route.usual.load(Relaxed));
        let slack = nanos(SLACK.0.min(patience / SLACK.1));
        let has_queued = usual > 0 && took > usual.saturating_mul(2).saturating_add(slack);
        if !is_answered && !has_queued {
            return false;
        }
        let run = u32::from(has_queued) * route.run.load(Relaxed).saturating_add(1);
        let memory = match usual {
            0 => 1.0,
            _ if run > 1 => MEMORY_IN_A_RUN,
            _ => MEMORY,
        };
        let usual = usual as f64 + (took as f64 - usual as f64) / memory;
        route.usual.store(usual.ceil() as u64, Relaxed);
        route.run.store(run, Relaxed);
        run >= RUN
    }

    /// Notes that a caller left a queue. One caller can move the estimate only a little, and more
    /// readily up, so that those who are in a hurry do not set the pace for the rest.
    pub(crate) fn caller_left(&self, endpoint: u64, waited: Duration) {
        let patience = &self.route(endpoint).patience;
        let estimate = match patience.load(Relaxed) {
            0 => nanos(waited),
            known => nanos(waited).clamp(known - known / 16, known.saturating_add(known / 8)),
        };
        patience.store(estimate, Relaxed);
    }

    pub(crate) fn patience(&self, endpoint: u64) -> Option<Duration> {
        let known = self.route(endpoint).patience.load(Relaxed);
        (known > 0).then(|| Duration::from_nanos(known))
    }

    /// Whether the route's latest requests have all queued.
    pub(crate) fn has_queue(&self, endpoint: u64) -> bool {
        self.route(endpoint).run.load(Relaxed) >= RUN
    }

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

    fn route(&self, endpoint: u64) -> &Route {
        &self.routes[(endpoint % ROUTES as u64) as usize]
    }
}
