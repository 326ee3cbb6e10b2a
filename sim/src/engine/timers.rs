//! The calls' timers: cutoffs, backoffs and the ends of holds.

use std::collections::VecDeque;

use stormbreak_scenario::{Agenda, NEVER, Nanos};

use super::calls::{Calls, Handle};

/// A timer is cancelled by making its handle stale.
#[derive(Debug, Default)]
pub(super) struct Timers {
    /// Attempts share one timeout, so most cutoffs come due in the order in which they were set,
    /// and need no heap.
    in_order: VecDeque<(Nanos, Handle)>,
    others: Agenda,
}

impl Timers {
    #[inline]
    pub(super) fn set_cutoff(&mut self, at: Nanos, handle: Handle) {
        if self.in_order.back().is_none_or(|last| last.0 <= at) {
            self.in_order.push_back((at, handle));
        } else {
            self.set(at, handle);
        }
    }

    #[inline]
    pub(super) fn set(&mut self, at: Nanos, handle: Handle) {
        self.others.add(at, handle.0);
    }

    /// When the next timer is due. It may turn out to be stale.
    #[inline]
    pub(super) fn next_at(&self) -> Nanos {
        self.next_in_order().min(self.next_other())
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Handle> {
        if self.next_in_order() <= self.next_other() {
            self.in_order.pop_front().map(|timer| timer.1)
        } else {
            self.others.take_first().map(|(_, id)| Handle(id))
        }
    }

    /// Drops stale timers once they outnumber the calls, so that memory follows what is in flight.
    #[inline]
    pub(super) fn sweep(&mut self, calls: &Calls) {
        const SLACK: usize = 64;
        if self.in_order.len() + self.others.count() > 4 * calls.len() + SLACK {
            self.in_order.retain(|timer| calls.is_current(timer.1));
            self.others.retain(|id| calls.is_current(Handle(id)));
        }
    }

    #[inline]
    fn next_in_order(&self) -> Nanos {
        self.in_order.front().map_or(NEVER, |timer| timer.0)
    }

    #[inline]
    fn next_other(&self) -> Nanos {
        self.others.first().map_or(NEVER, |timer| timer.0)
    }
}
