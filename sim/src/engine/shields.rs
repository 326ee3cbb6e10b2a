//! What happens to a request at a service's shield. The library's `Visit` makes every decision;
//! this file only carries them out.
//!
//! A shield hears at once that a caller has gone, as a real one does when its connection closes.
//! Under `abandoned: serve` the work that it had let in goes on, and it knows nothing of that.

use std::collections::HashMap;
use std::sync::Arc;

use slab::Slab;
use stormbreak::unstable::{Advice, Entry, Guard, Incoming, Serving, Time, Visit};
use stormbreak_measure::event::Sink;
use stormbreak_scenario::{Agenda, Lane, NEVER, Nanos};

use super::Simulation;
use super::calls::{Handle, Place, Reply};
use super::services::Job;
use super::wakers::Sleeper;

#[derive(Debug)]
pub(super) struct Shields {
    /// By service.
    guards: Vec<Option<Arc<Guard>>>,
    /// By hop.
    cooperates: Vec<bool>,
    /// The requests that a shield or the service behind it holds.
    visitors: Slab<Visitor>,
    by_caller: HashMap<u64, u32>,
    alarms: Agenda,
    pub(super) next_alarm: Nanos,
}

#[derive(Debug)]
struct Visitor {
    job: Job,
    attempt: u32,
    /// `None` once its caller has gone.
    visit: Option<Visit>,
    /// `None` while it waits.
    serving: Option<Serving>,
}

impl Shields {
    pub(super) fn new(lane: &Lane) -> Self {
        let guard = || Arc::new(Guard::new(true, Guard::MAX_WAITING));
        let services = lane.topology.services.iter();
        Self {
            guards: services
                .map(|it| it.spec.shield.is_on().then(guard))
                .collect(),
            cooperates: lane.hops.iter().map(|hop| hop.cooperates).collect(),
            visitors: Slab::new(),
            by_caller: HashMap::new(),
            alarms: Agenda::default(),
            next_alarm: NEVER,
        }
    }

    #[inline]
    pub(super) fn guards(&self, service: usize) -> bool {
        self.guards[service].is_some()
    }

    /// What the calls of the request from `caller` are made on behalf of.
    pub(super) fn serving(&self, caller: Handle) -> Option<Serving> {
        let id = self.by_caller.get(&caller.0)?;
        self.visitors[*id as usize].serving.clone()
    }

    /// Forgets a request that is answered, and gives what its answer says of retrying.
    pub(super) fn answer(&mut self, caller: Handle, failed: bool, now: Nanos) -> Advice {
        let visit = self.remove(caller).and_then(|visitor| visitor.visit);
        visit.map_or(Advice::None, |it| it.finish(failed, Time::from_nanos(now)))
    }

    /// `goes_on` says whether the service still works on it.
    pub(super) fn abandon(&mut self, caller: Handle, goes_on: bool, now: Nanos) {
        let Some(&id) = self.by_caller.get(&caller.0) else {
            return;
        };
        let visitor = &mut self.visitors[id as usize];
        if let Some(visit) = visitor.visit.take() {
            visit.abandon(Time::from_nanos(now));
        }
        if !goes_on || visitor.serving.is_none() {
            self.remove(caller);
        }
    }

    fn remove(&mut self, caller: Handle) -> Option<Visitor> {
        (self.by_caller.remove(&caller.0)).map(|id| self.visitors.remove(id as usize))
    }

    fn find_next_alarm(&mut self) {
        self.next_alarm = self.alarms.first().map_or(NEVER, |(at, _)| at);
    }
}

impl<S: Sink> Simulation<S> {
    /// Takes an attempt that has just been sent to its service's shield.
    #[inline(never)]
    pub(super) fn visit(&mut self, service: usize, job: Job, attempt: u32, cutoff: Option<Time>) {
        let (shields, now) = (&mut self.shields, Time::from_nanos(self.now));
        let Some(guard) = shields.guards[service].clone() else {
            return;
        };
        let mut incoming = Incoming::default();
        if shields.cooperates[job.hop as usize] {
            incoming.time_left = cutoff.map(|cutoff| cutoff.since(now));
            incoming.is_retry = self.calls[self.calls.slot_of(job.caller)].call.is_retry();
        }
        let id = shields.visitors.insert(Visitor {
            job,
            attempt,
            visit: Some(Visit::new(guard, incoming, now)),
            serving: None,
        }) as u32;
        shields.by_caller.insert(job.caller.0, id);
        self.ask_to_enter(id);
    }

    #[cold]
    pub(super) fn sound_alarm(&mut self) {
        let due = self.shields.alarms.take_first();
        self.shields.find_next_alarm();
        if let Some(&id) = due.and_then(|(_, caller)| self.shields.by_caller.get(&caller)) {
            self.ask_to_enter(id);
        }
    }

    /// Whoever has this `id` now may not be waiting, and is then left alone.
    pub(super) fn ask_to_enter(&mut self, id: u32) {
        let visitor = self.shields.visitors.get_mut(id as usize);
        let Some(visitor) = visitor.filter(|it| it.serving.is_none()) else {
            return;
        };
        let (job, attempt, now) = (visitor.job, visitor.attempt, self.now);
        let Some(visit) = &mut visitor.visit else {
            return;
        };
        let sleeper = Sleeper::Visitor(id);
        let place = match visit.enter(Time::from_nanos(now), || self.wakers.for_sleeper(sleeper)) {
            Entry::Wait { until } => {
                (self.shields.alarms).add(until.as_nanos().max(now + 1), job.caller.0);
                return self.shields.find_next_alarm();
            }
            Entry::Refuse(advice) => {
                self.shields.remove(job.caller);
                Place::Answering(Reply::Failure(advice))
            }
            Entry::Serve(serving) => {
                visitor.serving = Some(serving);
                let place = self.enqueue(job, attempt);
                if matches!(place, Place::Answering(_)) {
                    self.shields.answer(job.caller, true, now);
                }
                place
            }
        };
        self.calls.move_attempt(job.caller, place);
        if let Place::Answering(reply) = place {
            self.turn_away(job, reply);
        }
    }
}
