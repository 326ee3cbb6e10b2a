//! The calls that are waiting, in order of urgency.

use std::collections::BTreeMap;

use super::ticket::Place;
use super::wakes::WakerHandle;
use crate::time::Time;

/// How many of the newest calls are considered for a probe.
const PROBE_CANDIDATES: usize = 256;

#[derive(Debug)]
struct Waiter {
    attempts: u32,
    waker: WakerHandle,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    waiters: BTreeMap<Place, Waiter>,
    arrivals: u64,
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub(super) fn contains(&self, place: Place) -> bool {
        self.waiters.contains_key(&place)
    }

    pub(super) fn join(&mut self, due: Time, attempts: u32, waker: WakerHandle) -> Place {
        self.arrivals += 1;
        let unspent = u8::MAX - attempts.min(u8::MAX.into()) as u8;
        let rank = u64::from(unspent) << 56 | self.arrivals;
        let place = Place { due, rank };
        self.waiters.insert(place, Waiter { attempts, waker });
        place
    }

    pub(super) fn leave(&mut self, place: Place) -> Option<WakerHandle> {
        self.waiters.remove(&place).map(|waiter| waiter.waker)
    }

    pub(super) fn waker(&mut self, place: Place) -> Option<&mut WakerHandle> {
        self.waiters.get_mut(&place).map(|waiter| &mut waiter.waker)
    }

    pub(super) fn newest(&self) -> Option<Place> {
        self.waiters.last_key_value().map(|(place, _)| *place)
    }

    /// The most urgent call that is not due before `comfortable`, or else the least urgent.
    ///
    /// Serving strictly by deadline would spend an overloaded backend on calls about to expire.
    pub(super) fn next(&self, comfortable: Time) -> Option<Place> {
        let mut with_time = self.waiters.range(
            Place {
                due: comfortable,
                rank: 0,
            }..,
        );
        with_time
            .next()
            .map(|(place, _)| *place)
            .or_else(|| self.newest())
    }

    /// The call that can best afford to lose an attempt.
    pub(super) fn best_probe(&self) -> Option<Place> {
        let newest = self.waiters.iter().rev().take(PROBE_CANDIDATES);
        newest
            .min_by_key(|(_, waiter)| waiter.attempts)
            .map(|(place, _)| *place)
    }
}
