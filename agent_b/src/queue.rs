//! What a lane keeps under its lock: the scenario crate's backend, and the faults in force.
//!
//! Nothing here wakes a task. What has to be answered is handed back, for after the lock.

use std::mem;
use std::sync::Arc;

use stormbreak_scenario::{Backend, Downstream, Fault, Nanos, Refusal, Served, Service, Ticket};

use crate::busy::Pass;
use crate::faults::{Faults, Step};
use crate::hops::Hops;
use crate::job::{Fate, Job};
use crate::upstream::Errand;

#[derive(Debug)]
pub(crate) struct Queue {
    pub(crate) backend: Backend<Job>,
    /// How often the backend has been replaced.
    generation: u64,
    /// The service as it is with no capacity set, and its place in the topology.
    service: (Service, usize),
    seed: u64,
    /// Whether its requests are passed on to a real service.
    forwards: bool,
    faults: Arc<Faults>,
    steps_taken: usize,
}

/// A ticket, and the backend that gave it. One that replaces it uses the same tickets again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim(Ticket, u64);

/// A job that has left the queue, at `ended`.
#[derive(Debug)]
pub(crate) struct Left {
    pub(crate) job: Job,
    pub(crate) ended: Nanos,
    pub(crate) next: Next,
}

#[derive(Debug)]
pub(crate) enum Next {
    /// It is to be answered after this delay.
    Answer(Fate, Nanos),
    /// It has hops to make, and may keep its worker for them.
    Hops(Downstream, Option<Claim>, Pass),
    /// It is to be passed on, and keeps its worker until the answer begins.
    Forward(Arc<Errand>, Option<Claim>),
}

impl Queue {
    pub(crate) fn new(service: &Service, index: usize, seed: u64, forwards: bool) -> Self {
        Self {
            backend: Backend::of(service, index, seed).keeping_workers(forwards),
            forwards,
            generation: 0,
            service: (service.clone(), index),
            seed,
            faults: Arc::default(),
            steps_taken: 0,
        }
    }

    /// Takes in a request, or adds it to `left` if it is refused.
    pub(crate) fn arrive(
        &mut self,
        now: Nanos,
        mut job: Job,
        left: &mut Vec<Left>,
    ) -> Option<Claim> {
        (job.visit.queue_depth).get_or_insert(self.backend.queue_depth());
        job.step = self.faults.script.get(self.steps_taken).copied();
        let (is_retry, takes_step) = (job.visit.label.is_retry(), job.step.is_some());
        let (job, fate) = match self.backend.arrive(now, is_retry, job) {
            Ok(ticket) => {
                self.steps_taken += usize::from(takes_step);
                return Some(Claim(ticket, self.generation));
            }
            Err((job, Refusal::QueueFull)) => (job, Fate::QueueFull(self.faults.retry_after)),
            Err((job, Refusal::RateLimited(wait))) => (job, Fate::RateLimited(wait)),
        };
        left.push(Left {
            job,
            ended: now,
            next: Next::Answer(fate, self.backend.delay(now)),
        });
        None
    }

    /// Adds to `left` every request whose own work has ended by `now`.
    pub(crate) fn take_served(&mut self, now: Nanos, hops: Option<&Hops>, left: &mut Vec<Left>) {
        while let Some(served) = self.backend.finish(now) {
            let next = self.after_work(&served, hops);
            if let (Next::Answer(..), Some(worker)) = (&next, served.worker) {
                self.backend.release(served.ended, worker);
            }
            left.push(Left {
                job: served.job,
                ended: served.ended,
                next,
            });
        }
    }

    fn after_work(&mut self, served: &Served<Job>, hops: Option<&Hops>) -> Next {
        let failure = |way| Fate::Failure(way, self.faults.retry_after);
        let fate = match (served.job.step, served.failed) {
            (Some(Step::Ok), _) | (None, false) => Fate::Success,
            (Some(Step::Fail), _) | (None, true) => failure(self.faults.fail_with),
            (Some(Step::FailWith(way)), _) => failure(way),
        };
        let worker = served.worker.map(|ticket| Claim(ticket, self.generation));
        if let (Fate::Success, Some(errand)) = (fate, &served.job.visit.label.errand) {
            return Next::Forward(errand.clone(), worker);
        }
        if let (Fate::Success, Some(hops)) = (fate, hops)
            && let Some(downstream) = hops.needed_by(served.job.visit.label.key)
        {
            let go_on = |pass| Next::Hops(downstream, worker, pass);
            return (hops.busy.enter()).map_or(Next::Answer(Fate::Dropped, 0), go_on);
        }
        Next::Answer(fate, self.backend.delay(served.ended))
    }

    fn ticket(&self, Claim(ticket, generation): Claim) -> Option<Ticket> {
        (generation == self.generation).then_some(ticket)
    }

    /// Notes that a request's caller has gone, and hands its job back if that drops it.
    pub(crate) fn abandon(&mut self, now: Nanos, request: Claim) -> Option<Job> {
        self.backend.abandon(now, self.ticket(request)?)
    }

    /// Frees the worker that a request kept for its hops.
    pub(crate) fn release(&mut self, at: Nanos, worker: Claim) {
        if let Some(ticket) = self.ticket(worker) {
            self.backend.release(at, ticket);
        }
    }

    /// Replaces the faults. Settings that are new start their script from the top. A new capacity
    /// takes a new backend, and the old one is handed back with the jobs that it held.
    pub(crate) fn set_faults(
        &mut self,
        now: Nanos,
        faults: &Arc<Faults>,
        failure_rate: Option<f64>,
        windows: Vec<Fault>,
    ) -> Option<Backend<Job>> {
        let is_resized = faults.capacity != self.faults.capacity;
        if !Arc::ptr_eq(&self.faults, faults) {
            (self.faults, self.steps_taken) = (faults.clone(), 0);
        }
        let given_up = is_resized.then(|| self.start_afresh());
        let own = self.service.0.spec.failure_rate;
        self.backend.change_faults(now, |plan| {
            plan.usual.failure_rate = failure_rate.unwrap_or(own);
            plan.usual.slowdown = faults.slowdown;
            plan.windows = windows;
        });
        given_up
    }

    /// Puts an idle backend in the place of this one, and hands that back with its jobs.
    pub(crate) fn start_afresh(&mut self) -> Backend<Job> {
        let (mut service, index) = self.service.clone();
        if let Some(capacity) = self.faults.capacity {
            service.spec = capacity.limit(&service.spec);
        }
        self.generation += 1;
        mem::replace(
            &mut self.backend,
            Backend::of(&service, index, self.seed).keeping_workers(self.forwards),
        )
    }
}
