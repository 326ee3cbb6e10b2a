//! The way round the gate's lock, for a destination that is busy and healthy.
//!
//! Once successes come faster than there is any use in counting them, first attempts go unwatched
//! for a moment. They write only to a counter that their thread has nearly to itself. The first
//! failure among them closes the bypass.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use crate::time::Time;

/// Short beside any timeout, since a destination that hangs goes unnoticed for this much longer.
const SPAN: Duration = Duration::from_millis(10);
/// Successes within one span that open the bypass for the next. At a lower rate than these 25,600
/// a second, threads hardly ever meet at the lock.
const STREAK: u32 = 256;
/// Threads beyond this many share counters. Each costs a cache line for every host.
const STRIPES: usize = 8;

#[derive(Debug, Default)]
#[repr(align(64))]
struct CacheLine<T>(T);

#[derive(Debug, Default)]
pub(super) struct Bypass {
    open_until: CacheLine<AtomicU64>,
    in_flight: [CacheLine<AtomicU32>; STRIPES],
}

/// Which counter an attempt was added to. It may end on another thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stripe(u8);

impl Bypass {
    #[inline]
    pub(super) fn enter(&self, now: Time) -> Option<Stripe> {
        static THREADS: AtomicU8 = AtomicU8::new(0);
        thread_local!(static OWN: Stripe = Stripe(THREADS.fetch_add(1, Relaxed)));
        (now.as_nanos() < self.open_until.0.load(Relaxed))
            .then(|| self.reenter(OWN.with(|own| *own)))
    }

    #[inline]
    pub(super) fn reenter(&self, stripe: Stripe) -> Stripe {
        self.counter(stripe).fetch_add(1, Relaxed);
        stripe
    }

    #[inline]
    pub(super) fn leave(&self, stripe: Stripe) {
        self.counter(stripe).fetch_sub(1, Relaxed);
    }

    #[inline]
    fn counter(&self, Stripe(stripe): Stripe) -> &AtomicU32 {
        &self.in_flight[usize::from(stripe) % STRIPES].0
    }

    pub(super) fn open(&self, now: Time) {
        self.open_until.0.store((now + SPAN).as_nanos(), Relaxed);
    }

    pub(super) fn close(&self) {
        self.open_until.0.store(0, Relaxed);
    }

    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight.iter().map(|it| it.0.load(Relaxed)).sum()
    }
}

/// Counts successes in a row.
#[derive(Debug, Default)]
pub(super) struct Streak {
    length: u32,
    began: Time,
}

impl Streak {
    /// Adds a success, and says whether it completes a streak that was fast enough.
    pub(super) fn is_fast(&mut self, now: Time) -> bool {
        if self.length == 0 {
            self.began = now;
        }
        self.length = (self.length + 1) % STREAK;
        self.length == 0 && now.since(self.began) < SPAN
    }

    pub(super) fn reset(&mut self) {
        self.length = 0;
    }
}
