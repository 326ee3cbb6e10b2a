//! The calls that are waiting, in order of urgency.

use std::collections::BTreeMap;

use super::ticket::{Place, Request};
use super::wakes::WakerHandle;
use crate::time::Time;

/// How many of the newest calls are considered for a probe.
const PROBE_CANDIDATES: usize = 256;
/// Callers may give up long before their deadline, and then the oldest calls waste their turns. Each
/// wasted turn gives this many to the newest, so that about one in as many is wasted.
const NEWEST_FIRST: usize = 32;

#[derive(Debug)]
struct Waiter {
    attempts: u32,
    /// Without one, it is due only to have been sent.
    has_deadline: bool,
    waker: WakerHandle,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    waiters: BTreeMap<Place, Waiter>,
    arrivals: u64,
    /// How many of the waiters have a deadline.
    deadlines: usize,
    /// How many of the next turns go to the newest call.
    newest_first: usize,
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

    pub(super) fn join(&mut self, due: Time, request: &Request, waker: WakerHandle) -> Place {
        let (attempts, has_deadline) = (request.attempts, request.deadline != Time::NEVER);
        self.arrivals += 1;
        self.deadlines += usize::from(has_deadline);
        let unspent = u8::MAX - attempts.min(u8::MAX.into()) as u8;
        let rank = match request.precedence {
            None => u64::from(unspent) << 56 | self.arrivals,
            Some(precedence) => u64::from(precedence) << 56 | (!self.arrivals << 8 >> 8),
        };
        let place = Place { due, rank };
        self.waiters.insert(
            place,
            Waiter {
                attempts,
                has_deadline,
                waker,
            },
        );
        place
    }

    pub(super) fn leave(&mut self, place: Place) -> Option<WakerHandle> {
        let waiter = self.waiters.remove(&place)?;
        self.deadlines -= usize::from(waiter.has_deadline);
        self.newest_first = self.newest_first.min(self.len());
        Some(waiter.waker)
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
    pub(super) fn next(&mut self, comfortable: Time) -> Option<Place> {
        if self.newest_first > 0 {
            self.newest_first -= 1;
            return self.newest();
        }
        if self.deadlines == 0 {
            return self.waiters.keys().next().copied();
        }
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

    /// Notes that a caller gave up on an attempt that had waited here.
    pub(super) fn served_too_late(&mut self) {
        self.newest_first = (self.newest_first + NEWEST_FIRST).min(self.len());
    }

    /// The call that can best afford to lose an attempt.
    pub(super) fn best_probe(&self) -> Option<Place> {
        let newest = self.waiters.iter().rev().take(PROBE_CANDIDATES);
        newest
            .min_by_key(|(_, waiter)| waiter.attempts)
            .map(|(place, _)| *place)
    }
}
