//! Who has a worker, and who waits for one. A request arrives, starts, and keeps its worker until
//! it is released. How long that takes is not known here.
//!
//! A line is a list linked through the slots, so an abandoned request leaves it in constant time.

use slab::Slab;

use crate::bounds;
use crate::model::{BackendSpec, Order};
use crate::time::Nanos;

const NOWHERE: u32 = u32::MAX;

/// Names one request for as long as the backend holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(super) u64);

impl Ticket {
    /// `serial` counts arrivals, so it tells a slot's tenants apart and breaks ties by age.
    #[inline]
    fn new(serial: u32, slot: u32) -> Self {
        Self(u64::from(serial) << 32 | u64::from(slot))
    }

    #[inline]
    fn serial(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    fn slot(self) -> u32 {
        self.0 as u32
    }
}

/// One of the two waiting lines. The second is served only when the first is empty.
#[derive(Clone, Copy, Debug)]
enum Line {
    First,
    Second,
}

#[derive(Debug)]
pub(super) struct Request<T> {
    /// `None` once its own work is done, while it keeps its worker for its hops.
    pub(super) job: Option<T>,
    pub(super) arrived: Nanos,
}

#[derive(Debug)]
struct Slot<T> {
    request: Request<T>,
    serial: u32,
    line: Option<Line>,
    ahead: u32,
    behind: u32,
}

#[derive(Clone, Copy, Debug)]
struct Ends {
    oldest: u32,
    newest: u32,
}

#[derive(Debug)]
pub(super) struct Workers<T> {
    workers: usize,
    queue_limit: usize,
    order: Order,
    slots: Slab<Slot<T>>,
    lines: [Ends; 2],
    waiting: usize,
    next_serial: u32,
}

fn limit(limit: Option<u32>) -> usize {
    limit.map_or(usize::MAX, |limit| limit as usize)
}

impl<T> Workers<T> {
    pub(super) fn new(spec: &BackendSpec) -> Self {
        let empty = Ends {
            oldest: NOWHERE,
            newest: NOWHERE,
        };
        Self {
            workers: limit(spec.workers),
            queue_limit: limit(spec.queue),
            order: spec.order,
            slots: Slab::new(),
            lines: [empty; 2],
            waiting: 0,
            next_serial: 0,
        }
    }

    /// Requests in service keep their workers, even if that leaves more than `workers`.
    pub(super) fn resize(&mut self, workers: Option<u32>) {
        self.workers = limit(workers);
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    pub(super) fn in_service(&self) -> usize {
        self.slots.len() - self.waiting
    }

    pub(super) fn jobs(&mut self) -> impl Iterator<Item = &mut T> {
        (self.slots.iter_mut()).filter_map(|(_, slot)| slot.request.job.as_mut())
    }

    pub(super) fn is_at_bound(&self) -> bool {
        self.slots.len() >= bounds::IN_FLIGHT
    }

    /// Takes in a request and says whether it starts at once, or hands `job` back for lack of room.
    #[inline]
    pub(super) fn arrive(
        &mut self,
        now: Nanos,
        is_retry: bool,
        job: T,
    ) -> Result<(Ticket, bool), T> {
        let starts = self.in_service() < self.workers;
        if (!starts && self.waiting >= self.queue_limit) || self.is_at_bound() {
            return Err(job);
        }
        let serial = self.next_serial;
        self.next_serial = serial.wrapping_add(1);
        let slot = self.slots.insert(Slot {
            request: Request {
                job: Some(job),
                arrived: now,
            },
            serial,
            line: None,
            ahead: NOWHERE,
            behind: NOWHERE,
        });
        let ticket = Ticket::new(serial, slot as u32);
        if !starts {
            let yields = is_retry && self.order == Order::FreshFirst;
            self.join_line(ticket, if yields { Line::Second } else { Line::First });
        }
        Ok((ticket, starts))
    }

    #[inline]
    pub(super) fn holds(&self, ticket: Ticket) -> bool {
        let slot = self.slots.get(ticket.slot() as usize);
        slot.is_some_and(|slot| slot.serial == ticket.serial())
    }

    #[inline]
    pub(super) fn request(&mut self, ticket: Ticket) -> Option<&mut Request<T>> {
        let slot = self.slots.get_mut(ticket.slot() as usize)?;
        (slot.serial == ticket.serial()).then_some(&mut slot.request)
    }

    /// Lets a request go, from its worker or from its line.
    #[inline]
    pub(super) fn release(&mut self, ticket: Ticket) -> Option<Request<T>> {
        if !self.holds(ticket) {
            return None;
        }
        self.leave_line(ticket.slot());
        Some(self.slots.remove(ticket.slot() as usize).request)
    }

    #[inline]
    fn join_line(&mut self, ticket: Ticket, line: Line) {
        let ends = &mut self.lines[line as usize];
        let ahead = std::mem::replace(&mut ends.newest, ticket.slot());
        match ahead {
            NOWHERE => ends.oldest = ticket.slot(),
            ahead => self.slots[ahead as usize].behind = ticket.slot(),
        }
        let slot = &mut self.slots[ticket.slot() as usize];
        (slot.line, slot.ahead) = (Some(line), ahead);
        self.waiting += 1;
    }

    /// Gives a free worker to the request whose turn it is, and says when that arrived.
    #[inline]
    pub(super) fn start_next(&mut self) -> Option<(Ticket, Nanos)> {
        let ends = self.lines.iter().find(|ends| ends.oldest != NOWHERE)?;
        if self.in_service() >= self.workers {
            return None;
        }
        let slot = match self.order {
            Order::Lifo => ends.newest,
            Order::Fifo | Order::FreshFirst => ends.oldest,
        };
        self.leave_line(slot);
        let called = &self.slots[slot as usize];
        Some((Ticket::new(called.serial, slot), called.request.arrived))
    }

    #[inline]
    fn leave_line(&mut self, slot: u32) {
        let slot = &mut self.slots[slot as usize];
        let Some(line) = slot.line.take() else { return };
        let (ahead, behind) = (slot.ahead, slot.behind);
        let ends = &mut self.lines[line as usize];
        match ahead {
            NOWHERE => ends.oldest = behind,
            ahead => self.slots[ahead as usize].behind = behind,
        }
        match behind {
            NOWHERE => ends.newest = ahead,
            behind => self.slots[behind as usize].ahead = ahead,
        }
        self.waiting -= 1;
    }
}
