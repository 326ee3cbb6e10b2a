//! What happens to one request once its service's own work is done: its hops, and its answer.
//! The scenario crate's `Downstream` makes every decision; this file only carries them out.

use rand::RngExt;
use stormbreak::unstable::{Advice, Serving};
use stormbreak_measure::event::{Event, Outcome, Sink};
use stormbreak_scenario::{Abandoned, Downstream, Served, Ticket};

use super::Simulation;
use super::calls::{Caller, Handle, Place, Reply};
use super::services::Job;

/// A request that waits for its hops.
#[derive(Debug)]
pub(super) struct Request {
    job: Job,
    service: u32,
    instance: u32,
    worker: Option<Ticket>,
    downstream: Downstream,
    /// The slots that its calls were given, kept only by a service that would cancel them.
    calls: Vec<u32>,
    is_ready: bool,
    pub(super) serving: Option<Serving>,
}

impl<S: Sink> Simulation<S> {
    #[inline]
    pub(super) fn work_ended(&mut self, service: usize, served: Served<Job>) {
        let (job, spec) = (served.job, &self.topology.services[service]);
        if served.failed || spec.hops.is_empty() {
            return self.answer_request(service, job, served.failed);
        }
        let id = self.requests.insert(Request {
            job,
            service: service as u32,
            instance: match spec.instances {
                0 | 1 => 0,
                instances => self.hop_chances.random_range(0..instances),
            },
            worker: served.worker,
            downstream: Downstream::new(&self.topology, service, job.key),
            calls: Vec::new(),
            is_ready: true,
            serving: self
                .shields
                .guards(service)
                .then(|| self.shields.serving(job.caller))
                .flatten(),
        }) as u32;
        self.calls.move_attempt(job.caller, Place::Hops(id));
        self.go_on_with(id);
    }

    /// Starts the calls that a request is due to make, or answers it if there are no more.
    pub(super) fn go_on_with(&mut self, id: u32) {
        while self.halted.is_none() {
            let request = &mut self.requests[id as usize];
            let Some(hop) = request.downstream.next_call(&self.topology) else {
                break;
            };
            let (instance, key) = (request.instance, request.downstream.key());
            let spec = &self.topology.services[request.service as usize].spec;
            if spec.abandoned == Abandoned::Drop {
                request.calls.push(self.calls.next_slot());
            }
            let seed = self.hop_chances.random();
            self.start_call(Caller::Request(id), hop, instance, key, seed);
        }
        let request = &mut self.requests[id as usize];
        request.is_ready = false;
        if !request.downstream.is_running() {
            let request = self.let_go(id);
            let failed = request.downstream.has_failed();
            self.answer_request(request.service as usize, request.job, failed);
        }
    }

    /// Its request goes on from the event loop, or a long chain would be as deep on the stack.
    #[inline]
    pub(super) fn hop_ended(&mut self, id: u32, hop: u32, succeeded: bool) {
        let request = &mut self.requests[id as usize];
        request.downstream.ended(&self.topology, hop, succeeded);
        if !std::mem::replace(&mut request.is_ready, true) {
            self.ready.push(id);
        }
    }

    /// Tells the service of an attempt on `hop` that its caller has gone, and ends the attempts
    /// that this stops with the same `outcome`.
    #[inline]
    pub(super) fn abandon(&mut self, caller: Handle, hop: u32, place: Place, outcome: Outcome) {
        let (service, now) = (self.topology.hops[hop as usize].to, self.now);
        let goes_on = self.topology.services[service].spec.abandoned == Abandoned::Serve;
        if self.shields.guards(service) {
            self.shields.abandon(caller, goes_on, now);
        }
        if goes_on {
            return;
        }
        match place {
            Place::Queue(ticket) => {
                (self.services).change(service, |backend| backend.abandon(now, ticket));
            }
            Place::Hops(id) => {
                for slot in self.let_go(id).calls {
                    self.cancel_call(slot, Caller::Request(id), outcome);
                }
            }
            Place::Line | Place::Answering(_) | Place::Nowhere => {}
        }
    }

    #[inline]
    fn let_go(&mut self, id: u32) -> Request {
        let (request, now) = (self.requests.remove(id as usize), self.now);
        if let Some(worker) = request.worker {
            (self.services).change(request.service as usize, |it| it.release(now, worker));
        }
        request
    }

    #[inline(always)]
    fn answer_request(&mut self, service: usize, job: Job, failed: bool) {
        let advice = match self.shields.guards(service) {
            true => self.shields.answer(job.caller, failed, self.now),
            false => Advice::None,
        };
        let reply = if failed {
            Reply::Failure(advice)
        } else {
            Reply::Success
        };
        let delay = self.services.delay(service, self.now);
        let is_heard = match delay {
            0 => self.calls.is_current(job.caller),
            _ => self.answer_later(job.caller, reply, delay),
        };
        if job.caller != Handle::NOBODY {
            let (hop, abandoned) = (job.hop, !is_heard);
            self.sink.record(Event::Served { hop, abandoned });
        }
        if is_heard && delay == 0 {
            self.end_attempt(job.caller, Some(reply));
        }
    }
}
