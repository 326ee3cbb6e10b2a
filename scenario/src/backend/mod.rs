//! One service's queue rules, as a state machine with no I/O.
//!
//! agent_b drives it from a tokio timer and the simulator from its event loop. Either one calls
//! [`Backend::finish`] until it gives `None` whenever the clock passes [`Backend::next_end`], and
//! does so before it tells the backend anything else.

mod faults;
mod rate_limit;
mod work;
mod workers;

use std::time::Duration;

pub use self::faults::{FaultPlan, Health};
use self::rate_limit::Limiter;
use self::work::Work;
pub use self::workers::Ticket;
use self::workers::{Request, Workers};
use crate::agenda::Agenda;
use crate::bounds;
use crate::model::{Abandoned, BackendSpec, Fault, Waiting};
use crate::time::{NEVER, Nanos, nanos};
use crate::topology::Service;

/// A request whose own work has ended.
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
    /// The worker that it keeps while its hops run, to hand to [`Backend::release`] after them.
    pub worker: Option<Ticket>,
}

/// Why a request is answered at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// There is no room for it: 503.
    QueueFull,
    /// It is past the rate limit: 429, with this `Retry-After`.
    RateLimited(Option<Duration>),
}

/// Workers behind a queue. `T` is whatever the driver needs in order to answer a request.
#[derive(Debug)]
pub struct Backend<T> {
    workers: Workers<T>,
    work: Work,
    limiter: Option<Limiter>,
    /// When each service ends. The first is always a request still held; others may be cut off.
    ends: Agenda,
    abandoned: Abandoned,
    keeps_workers: bool,
    /// Workers whose requests wait for their hops.
    kept: usize,
    next_resize: Nanos,
}

impl<T> Backend<T> {
    /// An idle backend that makes no hops.
    pub fn new(spec: &BackendSpec, faults: &[Fault], seed: u64) -> Self {
        Self::with_work(spec, Work::new(spec, faults, seed, 0), false)
    }

    /// An idle `service`. Its `index` in the topology gives it random streams of its own.
    pub fn of(service: &Service, index: usize, seed: u64) -> Self {
        let work = Work::new(&service.spec, &service.faults, seed, index as u64);
        let keeps_workers = service.waiting == Waiting::Hold && !service.hops.is_empty();
        Self::with_work(&service.spec, work, keeps_workers)
    }

    /// Makes each request that does not fail keep its worker, as if it had hops to make.
    #[must_use]
    pub fn keeping_workers(mut self, keeps: bool) -> Self {
        self.keeps_workers |= keeps;
        self
    }

    fn with_work(spec: &BackendSpec, work: Work, keeps_workers: bool) -> Self {
        let mut backend = Self {
            workers: Workers::new(spec),
            work,
            limiter: spec.rate_limit.map(Limiter::new),
            ends: Agenda::default(),
            abandoned: spec.abandoned,
            keeps_workers,
            kept: 0,
            next_resize: NEVER,
        };
        backend.resize(0);
        backend
    }

    /// Takes in a request, or hands `job` back to be answered at once.
    ///
    /// Even a backend with no limits has no room once it [`is_at_bound`](Self::is_at_bound).
    #[inline]
    pub fn arrive(&mut self, now: Nanos, is_retry: bool, job: T) -> Result<Ticket, (T, Refusal)> {
        if let Some(limiter) = &mut self.limiter
            && !limiter.admits(now)
        {
            return Err((job, Refusal::RateLimited(limiter.retry_after)));
        }
        self.enqueue(now, is_retry, job)
            .map_err(|job| (job, Refusal::QueueFull))
    }

    /// Takes in a request whatever the rate limit, or hands `job` back for lack of room.
    #[inline]
    pub fn enqueue(&mut self, now: Nanos, is_retry: bool, job: T) -> Result<Ticket, T> {
        let (ticket, starts) = self.workers.arrive(now, is_retry, job)?;
        if starts {
            self.ends.add(self.work.end_of(now), ticket.0);
        }
        Ok(ticket)
    }

    /// When the next service ends, or the number of workers changes if that is sooner.
    #[inline]
    pub fn next_end(&self) -> Option<Nanos> {
        Some(self.first_end().min(self.next_resize)).filter(|&at| at != NEVER)
    }

    /// Collects one request whose service has ended by `now`.
    ///
    /// Its worker takes the next request as of the scheduled end, so a late timer delays answers
    /// but costs no capacity.
    #[inline]
    pub fn finish(&mut self, now: Nanos) -> Option<Served<T>> {
        while self.next_resize != NEVER && self.next_resize <= now.min(self.first_end()) {
            self.resize(self.next_resize);
        }
        self.ends.first().filter(|&(end, _)| end <= now)?;
        let (ended, ticket) = self.ends.take_first()?;
        let (ticket, failed) = (Ticket(ticket), self.work.fails(ended));
        let worker = (self.keeps_workers && !failed).then_some(ticket);
        let Request { job, arrived } = match worker {
            Some(_) => self.keep(ticket),
            None => self.let_go(ended, ticket),
        }?;
        Some(Served {
            job: job?,
            arrived,
            ended,
            failed,
            worker,
        })
    }

    /// Frees the worker that a request kept for its hops. Any other ticket is ignored.
    #[inline]
    pub fn release(&mut self, now: Nanos, worker: Ticket) {
        if (self.workers.request(worker)).is_some_and(|request| request.job.is_none()) {
            self.kept -= 1;
            self.let_go(now, worker);
        }
    }

    /// Notes that a request's caller has given up, and hands its job back if that drops it.
    ///
    /// A ticket whose own work has already ended is ignored.
    #[inline]
    pub fn abandon(&mut self, now: Nanos, ticket: Ticket) -> Option<T> {
        if self.abandoned == Abandoned::Serve {
            return None;
        }
        self.workers.request(ticket)?.job.as_ref()?;
        self.let_go(now, ticket)?.job
    }

    /// How long an answer given at `now` takes to reach its caller.
    #[inline]
    pub fn delay(&mut self, now: Nanos) -> Nanos {
        self.work.health(now).delay
    }

    /// Whether it holds a request, and its next work ends within [`bounds::LULL`].
    pub fn is_working_off(&self, now: Nanos) -> bool {
        let soon = now.saturating_add(nanos(bounds::LULL));
        self.queue_depth() + self.in_service() > 0 && self.next_end().is_some_and(|end| end <= soon)
    }

    /// The jobs whose own work has yet to end.
    pub fn jobs(&mut self) -> impl Iterator<Item = &mut T> {
        self.workers.jobs()
    }

    /// Workers that requests keep while their hops run.
    pub fn kept_workers(&self) -> usize {
        self.kept
    }

    /// Requests that wait, not counting those in service.
    #[inline]
    pub fn queue_depth(&self) -> usize {
        self.workers.waiting()
    }

    /// Requests that have a worker.
    #[inline]
    pub fn in_service(&self) -> usize {
        self.workers.in_service()
    }

    /// Whether it holds as many requests as any backend may.
    #[inline]
    pub fn is_at_bound(&self) -> bool {
        self.workers.is_at_bound()
    }

    /// Changes its faults from `now` on. Service that has started keeps its length.
    pub fn change_faults(&mut self, now: Nanos, change: impl FnOnce(&mut FaultPlan)) {
        change(self.work.faults_mut());
        self.resize(now);
    }

    #[inline]
    fn first_end(&self) -> Nanos {
        self.ends.first().map_or(NEVER, |(end, _)| end)
    }

    /// Takes on the number of workers that holds from `at`.
    #[cold]
    fn resize(&mut self, at: Nanos) {
        self.workers.resize(self.work.health(at).workers);
        self.next_resize = self.work.faults.next_change_of_workers(at);
        while self.start_next(at) {}
    }

    /// Takes a request's job out, and leaves it its worker.
    fn keep(&mut self, ticket: Ticket) -> Option<Request<T>> {
        let request = self.workers.request(ticket)?;
        let (job, arrived) = (request.job.take(), request.arrived);
        self.kept += 1;
        self.forget_cut_off_ends();
        Some(Request { job, arrived })
    }

    /// Lets a request go, and starts the next if that frees a worker.
    #[inline(always)]
    fn let_go(&mut self, at: Nanos, ticket: Ticket) -> Option<Request<T>> {
        let request = self.workers.release(ticket)?;
        self.forget_cut_off_ends();
        self.start_next(at);
        Some(request)
    }

    #[inline]
    fn start_next(&mut self, at: Nanos) -> bool {
        let next = self.workers.start_next();
        if let Some((next, arrived)) = next {
            self.ends.add(self.work.end_of(at.max(arrived)), next.0);
        }
        next.is_some()
    }

    #[inline]
    fn forget_cut_off_ends(&mut self) {
        let in_service = self.workers.in_service() - self.kept;
        if self.ends.count() != in_service {
            self.sweep_ends(in_service);
        }
    }

    fn sweep_ends(&mut self, in_service: usize) {
        let ends = &mut self.ends;
        let is_held = |ticket| self.workers.holds(Ticket(ticket));
        if ends.count() > 2 * in_service + 16 {
            ends.retain(is_held);
        }
        while ends.first().is_some_and(|(_, ticket)| !is_held(ticket)) {
            ends.take_first();
        }
    }
}
