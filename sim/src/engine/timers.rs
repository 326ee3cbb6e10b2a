//! The calls' timers: cutoffs, hedges, backoffs and the ends of holds.

use std::collections::VecDeque;

use stormbreak_scenario::{Agenda, NEVER, Nanos};

use super::calls::{Calls, Handle};

/// Queues of cutoffs. Every event looks at each, so there are few; further timeouts use the heap.
const QUEUES: usize = 4;

/// A timer is cancelled by making its handle stale.
#[derive(Debug)]
pub(super) struct Timers {
    /// Cutoffs with the same timeout come due in the order in which they were set, and need no heap.
    queues: [VecDeque<(Nanos, Handle)>; QUEUES],
    /// The timeout that each queue is for.
    timeouts: [Nanos; QUEUES],
    /// When the first of each queue is due.
    firsts: [Nanos; QUEUES],
    others: Agenda,
    next_at: Nanos,
    count: usize,
}

impl Timers {
    /// Gives a queue to the first few different `timeouts`.
    pub(super) fn new(timeouts: impl Iterator<Item = Nanos>) -> Self {
        let mut known = Vec::new();
        for timeout in timeouts {
            known.extend((known.len() < QUEUES && !known.contains(&timeout)).then_some(timeout));
        }
        Self {
            queues: Default::default(),
            timeouts: std::array::from_fn(|index| known.get(index).copied().unwrap_or(NEVER)),
            firsts: [NEVER; QUEUES],
            others: Agenda::default(),
            next_at: NEVER,
            count: 0,
        }
    }

    #[inline]
    pub(super) fn set_cutoff(&mut self, at: Nanos, now: Nanos, handle: Handle) {
        let timeout = at.saturating_sub(now);
        let Some(queue) = self.timeouts.iter().position(|&it| it == timeout) else {
            return self.set(at, handle);
        };
        self.queues[queue].push_back((at, handle));
        self.firsts[queue] = self.firsts[queue].min(at);
        self.added(at);
    }

    #[inline]
    pub(super) fn set(&mut self, at: Nanos, handle: Handle) {
        self.others.add(at, handle.0);
        self.added(at);
    }

    /// When the next timer is due. It may turn out to be stale.
    #[inline]
    pub(super) fn next_at(&self) -> Nanos {
        self.next_at
    }

    #[inline]
    pub(super) fn pop(&mut self, calls: &Calls) -> Option<Handle> {
        let handle = match self.firsts.iter().position(|&it| it == self.next_at) {
            Some(index) => {
                let queue = &mut self.queues[index];
                let (_, handle) = queue.pop_front()?;
                // Most attempts are answered in time, and their cutoffs need not each be an event.
                while queue.pop_front_if(|it| !calls.is_current(it.1)).is_some() {
                    self.count -= 1;
                }
                self.firsts[index] = first_due(queue);
                handle
            }
            None => Handle(self.others.take_first()?.1),
        };
        self.count -= 1;
        self.find_next();
        Some(handle)
    }

    /// Drops stale timers once they outnumber the calls, so that memory follows what is in flight.
    #[inline]
    pub(super) fn sweep(&mut self, calls: &Calls) {
        const SLACK: usize = 64;
        if self.count > 4 * calls.handles() + SLACK {
            self.drop_stale(calls);
        }
    }

    fn drop_stale(&mut self, calls: &Calls) {
        self.others.retain(|id| calls.is_current(Handle(id)));
        self.count = self.others.count();
        for (queue, first) in self.queues.iter_mut().zip(&mut self.firsts) {
            queue.retain(|timer| calls.is_current(timer.1));
            *first = first_due(queue);
            self.count += queue.len();
        }
        self.find_next();
    }

    #[inline]
    fn added(&mut self, at: Nanos) {
        self.count += 1;
        self.next_at = self.next_at.min(at);
    }

    #[inline]
    fn find_next(&mut self) {
        let other = self.others.first().map_or(NEVER, |timer| timer.0);
        self.next_at = self.firsts.into_iter().fold(other, Nanos::min);
    }
}

#[inline]
fn first_due(queue: &VecDeque<(Nanos, Handle)>) -> Nanos {
    queue.front().map_or(NEVER, |timer| timer.0)
}
