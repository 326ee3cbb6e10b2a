//! The ratio budget's record of recent earnings and spending.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::tokens::{TOKEN, millionths};
use crate::sync::lock;
use crate::time::{Time, nanos};

/// Entries expire a slice at a time, so up to a tenth of their life early.
const SLICES: usize = 10;

/// Once a slice has seen this many calls, further ones are booked in batches.
const BUSY: u32 = 1024;
const BATCH: u32 = 16;

/// Booking a call takes the lock and the clock, which a busy caller spreads over a batch. A call
/// that waits for its batch counts as made at the last booking, so it can only expire early.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    unbooked: AtomicU32,
    /// How many calls may go unbooked.
    slack: AtomicU32,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    slices: [i64; SLICES],
    /// How many slices have ended.
    ended: u64,
    current_calls: u32,
    current_ends: Time,
    slice_nanos: u64,
    earning: i64,
    reserve: i64,
}

impl Ledger {
    pub(super) fn configure(&self, percent: f64, reserve_per_second: f64, ttl: Duration) {
        let mut books = self.open();
        books.earning = millionths(percent / 100.0) as i64;
        books.reserve = millionths(reserve_per_second * ttl.as_secs_f64()) as i64;
        books.slice_nanos = nanos(ttl) / SLICES as u64;
    }

    #[inline]
    pub(super) fn earn(&self, now: &mut impl FnMut() -> Time) {
        let slack = self.slack.load(Relaxed);
        let join = |unbooked: u32| (unbooked < slack).then(|| unbooked + 1);
        if self.unbooked.fetch_update(Relaxed, Relaxed, join).is_err() {
            self.book(now);
        }
    }

    #[inline(never)]
    fn book(&self, now: &mut impl FnMut() -> Time) {
        let now = now();
        let mut books = self.open();
        books.expire(now);
        books.credit(1);
        let busy = books.current_calls >= BUSY;
        self.slack.store(if busy { BATCH - 1 } else { 0 }, Relaxed);
    }

    /// Takes one retry, and gives the number of the slice that paid for it.
    pub(super) fn try_spend(&self, now: Time, spare_half_of_reserve: bool) -> Option<u64> {
        let mut books = self.open();
        books.expire(now);
        let spared = i64::from(spare_half_of_reserve) * books.reserve / 2;
        let current = books.ended;
        (books.balance() - spared >= TOKEN as i64).then(|| {
            *books.slice(current) -= TOKEN as i64;
            current
        })
    }

    /// A slice that has expired has taken its spending with it.
    pub(super) fn refund(&self, slice: u64) {
        let mut books = self.open();
        if books.ended - slice < SLICES as u64 {
            *books.slice(slice) += TOKEN as i64;
        }
    }

    /// Whole and part retries left, as of the last entry.
    pub(super) fn retries_left(&self) -> f64 {
        self.open().balance().max(0) as f64 / TOKEN as f64
    }

    /// The books, with every call in them.
    fn open(&self) -> MutexGuard<'_, Books> {
        let mut books = lock(&self.books);
        books.credit(self.unbooked.swap(0, Relaxed));
        books
    }
}

impl Books {
    fn slice(&mut self, number: u64) -> &mut i64 {
        &mut self.slices[(number % SLICES as u64) as usize]
    }

    fn credit(&mut self, calls: u32) {
        *self.slice(self.ended) += self.earning * i64::from(calls);
        self.current_calls = self.current_calls.saturating_add(calls);
    }

    fn balance(&self) -> i64 {
        self.reserve + self.slices.iter().sum::<i64>()
    }

    fn expire(&mut self, now: Time) {
        for _ in 0..SLICES {
            if now < self.current_ends {
                return;
            }
            (self.ended, self.current_calls) = (self.ended + 1, 0);
            *self.slice(self.ended) = 0;
            self.current_ends = self.current_ends.plus_nanos(self.slice_nanos);
        }
        if now >= self.current_ends {
            self.current_ends = now.plus_nanos(self.slice_nanos);
        }
    }
}
