//! The backend's queue rules, as a state machine with no I/O.
//!
//! agent_b drives it from a tokio timer and the simulator from its event loop. Either one calls
//! [`Backend::finish`] until it gives `None` whenever the clock passes [`Backend::next_end`], and
//! does so before [`Backend::arrive`] and [`Backend::abandon`].

mod faults;
mod work;
mod workers;

pub use self::faults::{FaultPlan, Health};
use self::work::Work;
pub use self::workers::Ticket;
use self::workers::{Request, Workers};
use crate::agenda::Agenda;
use crate::model::{Abandoned, BackendSpec, Fault};
use crate::time::Nanos;

/// A request whose service has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Served<T> {
    /// What was handed to [`Backend::arrive`].
    pub job: T,
    /// When it arrived.
    pub arrived: Nanos,
    /// When its service was due to end, however late it is collected.
    pub ended: Nanos,
    /// Whether it gets an error rather than a success.
    pub failed: bool,
}

/// Workers that are released as soon as their own work ends. `T` is whatever the driver needs in
/// order to answer a request.
#[derive(Debug)]
pub struct Backend<T> {
    workers: Workers<T>,
    work: Work,
    /// When each service ends. The first is always a request still held; others may be cut off.
    ends: Agenda,
    abandoned: Abandoned,
}

impl<T> Backend<T> {
    /// An idle backend.
    pub fn new(spec: &BackendSpec, faults: &[Fault], seed: u64) -> Self {
        Self {
            workers: Workers::new(spec),
            work: Work::new(spec, faults, seed),
            ends: Agenda::default(),
            abandoned: spec.abandoned,
        }
    }

    /// Takes in a request, or hands `job` back if there is no room: that one gets 503 at once.
    ///
    /// Even a backend with no limits has no room once it [`is_at_bound`](Self::is_at_bound).
    #[inline]
    pub fn arrive(&mut self, now: Nanos, is_retry: bool, job: T) -> Result<Ticket, T> {
        let (ticket, starts) = self.workers.arrive(now, is_retry, job)?;
        if starts {
            self.ends.add(self.work.end_of(now), ticket.0);
        }
        Ok(ticket)
    }

    /// When the next service ends.
    #[inline]
    pub fn next_end(&self) -> Option<Nanos> {
        self.ends.first().map(|(end, _)| end)
    }

    /// Collects one request whose service has ended by `now`.
    ///
    /// Its worker takes the next request as of the scheduled end, so a late timer delays answers
    /// but costs no capacity.
    #[inline]
    pub fn finish(&mut self, now: Nanos) -> Option<Served<T>> {
        self.next_end().filter(|&end| end <= now)?;
        let (ended, ticket) = self.ends.take_first()?;
        let Request { job, arrived } = self.release(ended, Ticket(ticket))?;
        let failed = self.work.fails(ended);
        Some(Served {
            job,
            arrived,
            ended,
            failed,
        })
    }

    /// Notes that a request's caller has given up, and hands its job back if that drops it.
    ///
    /// A ticket whose request has already ended is ignored.
    #[inline]
    pub fn abandon(&mut self, now: Nanos, ticket: Ticket) -> Option<T> {
        match self.abandoned {
            Abandoned::Serve => None,
            Abandoned::Drop => self.release(now, ticket).map(|request| request.job),
        }
    }

    /// Requests that wait, not counting those in service.
    #[inline]
    pub fn queue_depth(&self) -> usize {
        self.workers.waiting()
    }

    /// Requests in service.
    #[inline]
    pub fn in_service(&self) -> usize {
        self.workers.in_service()
    }

    /// Whether it holds as many requests as any backend may.
    #[inline]
    pub fn is_at_bound(&self) -> bool {
        self.workers.is_at_bound()
    }

    /// Its faults, to change. Service that has started keeps its length.
    pub fn faults_mut(&mut self) -> &mut FaultPlan {
        self.work.faults_mut()
    }

    /// Lets a request go, and starts the next if that frees a worker.
    #[inline]
    fn release(&mut self, at: Nanos, ticket: Ticket) -> Option<Request<T>> {
        let request = self.workers.release(ticket)?;
        self.forget_cut_off_ends();
        if let Some((next, arrived)) = self.workers.start_next() {
            self.ends.add(self.work.end_of(at.max(arrived)), next.0);
        }
        Some(request)
    }

    #[inline]
    fn forget_cut_off_ends(&mut self) {
        let (ends, in_service) = (&mut self.ends, self.workers.in_service());
        if ends.count() == in_service {
            return;
        }
        let is_held = |ticket| self.workers.holds(Ticket(ticket));
        if ends.count() > 2 * in_service + 16 {
            ends.retain(is_held);
        }
        while ends.first().is_some_and(|(_, ticket)| !is_held(ticket)) {
            ends.take_first();
        }
    }
}
