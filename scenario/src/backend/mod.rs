//! The backend's queue rules, as a state machine with no I/O.
//!
//! agent_b drives it from a tokio timer and the simulator from its event loop. Either one calls
//! [`Backend::finish`] until it gives `None` whenever the clock passes [`Backend::next_end`], and
//! does so before [`Backend::arrive`] and [`Backend::abandon`].

mod faults;
mod requests;

use std::ops::Range;

use rand::RngExt;

pub use self::faults::{FaultPlan, Health};
pub use self::requests::Ticket;
use self::requests::{Line, Request, Requests};
use crate::agenda::Agenda;
use crate::bounds;
use crate::model::{Abandoned, BackendSpec, Fault, Order};
use crate::random::{Generator, Stream};
use crate::time::{Nanos, nanos};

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

/// Workers and a queue. `T` is whatever the driver needs in order to answer a request.
#[derive(Debug)]
pub struct Backend<T> {
    spec: BackendSpec,
    workers: usize,
    queue_limit: usize,
    service_scale: f64,
    requests: Requests<T>,
    /// When each service ends. The first is always a request still held; others may be cut off.
    ends: Agenda,
    faults: FaultPlan,
    last_health: (Health, Range<Nanos>),
    service_times: Generator,
    failures: Generator,
}

impl<T> Backend<T> {
    /// An idle backend.
    pub fn new(spec: &BackendSpec, faults: &[Fault], seed: u64) -> Self {
        let limit = |limit: Option<u32>| limit.map_or(usize::MAX, |limit| limit as usize);
        let faults = FaultPlan::new(spec, faults);
        Self {
            spec: spec.clone(),
            workers: limit(spec.workers),
            queue_limit: limit(spec.queue),
            service_scale: nanos(spec.service_time.scale().1) as f64,
            requests: Requests::new(),
            ends: Agenda::default(),
            last_health: faults.around(0),
            faults,
            service_times: Stream::Service.generator(seed, 0),
            failures: Stream::Failures.generator(seed, 0),
        }
    }

    /// Takes in a request, or hands `job` back if there is no room: that one gets 503 at once.
    ///
    /// Even a backend with no limits has no room once it [`is_at_bound`](Self::is_at_bound).
    #[inline]
    pub fn arrive(&mut self, now: Nanos, is_retry: bool, job: T) -> Result<Ticket, T> {
        let worker_is_free = self.in_service() < self.workers;
        if (!worker_is_free && self.queue_depth() >= self.queue_limit) || self.is_at_bound() {
            return Err(job);
        }
        let ticket = self.requests.insert(Request { job, arrived: now });
        if worker_is_free {
            self.serve(now, ticket);
        } else if is_retry && self.spec.order == Order::FreshFirst {
            self.requests.join_line(ticket, Line::Second);
        } else {
            self.requests.join_line(ticket, Line::First);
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
        let Request { job, arrived } = self.requests.remove(Ticket(ticket))?;
        let failure_rate = self.health(ended).failure_rate;
        let failed = failure_rate > 0.0 && self.failures.random::<f64>() < failure_rate;
        self.forget_cut_off_ends();
        self.serve_next(ended);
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
        if self.spec.abandoned == Abandoned::Serve {
            return None;
        }
        let request = self.requests.remove(ticket)?;
        self.forget_cut_off_ends();
        self.serve_next(now);
        Some(request.job)
    }

    /// Requests that wait, not counting those in service.
    #[inline]
    pub fn queue_depth(&self) -> usize {
        self.requests.waiting()
    }

    /// Requests in service.
    #[inline]
    pub fn in_service(&self) -> usize {
        self.requests.in_service()
    }

    /// Whether it holds as many requests as any backend may.
    #[inline]
    pub fn is_at_bound(&self) -> bool {
        self.queue_depth() + self.in_service() >= bounds::IN_FLIGHT
    }

    /// Its capacity and queue rules.
    pub fn spec(&self) -> &BackendSpec {
        &self.spec
    }

    /// Its faults.
    pub fn faults(&self) -> &FaultPlan {
        &self.faults
    }

    /// Its faults, to change. Service that has started keeps its length.
    pub fn faults_mut(&mut self) -> &mut FaultPlan {
        self.last_health.1 = 0..0;
        &mut self.faults
    }

    #[inline]
    fn health(&mut self, at: Nanos) -> Health {
        if !self.last_health.1.contains(&at) {
            self.last_health = self.faults.around(at);
        }
        self.last_health.0
    }

    #[inline]
    fn serve(&mut self, start: Nanos, ticket: Ticket) {
        let stall = &self.faults.stall;
        let start = if stall.contains(&start) {
            stall.end
        } else {
            start
        };
        let distribution = &self.spec.service_time;
        let usual = self.service_scale * distribution.draw_multiple(&mut self.service_times);
        let length = (usual * self.health(start).slowdown) as Nanos;
        let end = start.saturating_add(length.min(nanos(bounds::DURATION)));
        self.ends.add(end, ticket.0);
    }

    #[inline]
    fn serve_next(&mut self, free_since: Nanos) {
        if self.in_service() < self.workers
            && let Some((ticket, arrived)) = self.requests.call_next(self.spec.order == Order::Lifo)
        {
            self.serve(free_since.max(arrived), ticket);
        }
    }

    #[inline]
    fn forget_cut_off_ends(&mut self) {
        let (ends, in_service) = (&mut self.ends, self.requests.in_service());
        if ends.count() == in_service {
            return;
        }
        let is_held = |ticket| self.requests.holds(Ticket(ticket));
        if ends.count() > 2 * in_service + 16 {
            ends.retain(is_held);
        }
        while ends.first().is_some_and(|(_, ticket)| !is_held(ticket)) {
            ends.take_first();
        }
    }
}
