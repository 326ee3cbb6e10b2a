//! Whether a simulated system has healed, judged at every service.

use std::collections::VecDeque;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::Topology;

use super::demand::{looping_workers, requests_from};
use super::experiment::HOLD_S;
use super::subject::Subject;

/// Healthy calls succeed at least this share as often as one attempt on an idle service.
const HEALTHY: f64 = 0.9;

/// Standard deviations by which a service or a hop may fall short of that. Among hundreds, some
/// always do by chance.
pub(super) const CHANCE: f64 = 3.0;

/// Seconds in each of the two spans whose backlogs show whether a graph is still draining.
const SPAN_S: usize = 30;

/// Watches one run, second by second. Where times are stretched, so are its seconds.
#[derive(Debug)]
pub(super) struct Watch {
    service_of_hop: Vec<usize>,
    services: Vec<Watched>,
    /// The calls of this second on each hop.
    hops: Vec<Calls>,
    /// Attempts on all hops, and calls that a gate never let make one.
    pub(super) work: u64,
    /// The last [`HOLD_S`] seconds, with whether each service drained, and the calls on each hop.
    recent: VecDeque<(Vec<bool>, Vec<Calls>)>,
    /// Requests queued in all at the start of each second.
    backlogs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Watched {
    /// The queue that looping workers keep up by themselves, and which is therefore no backlog.
    standing_queue: usize,
    requests: u64,
    drained: bool,
    seconds_undrained: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Calls {
    ended: u32,
    succeeded: u32,
}

impl Calls {
    #[inline]
    pub(super) fn count(&mut self, succeeded: bool) {
        self.ended += 1;
        self.succeeded += u32::from(succeeded);
    }

    fn add(&mut self, more: Self) {
        self.ended += more.ended;
        self.succeeded += more.succeeded;
    }

    /// Whether enough succeeded, where `idle` is the share that would, give or take `deviations`.
    pub(super) fn are_healthy(self, idle: f64, deviations: f64) -> bool {
        let expected = idle * f64::from(self.ended);
        let chance = deviations * (expected * (1.0 - idle).max(0.0)).sqrt();
        f64::from(self.succeeded) + chance >= HEALTHY * expected
    }
}

impl Watch {
    pub(super) fn new(topology: &Topology) -> Self {
        let workers = || topology.loads.iter().map(looping_workers).map(f64::from);
        let all: f64 = workers().sum();
        // Workers gather at a slow service even if few of their calls need it.
        let watched = |requests: f64| Watched {
            standing_queue: if requests > 0.0 {
                requests.max(all)
            } else {
                0.0
            } as usize,
            ..Watched::default()
        };
        Self {
            service_of_hop: topology.hops.iter().map(|hop| hop.to).collect(),
            services: (requests_from(topology, workers()).into_iter().map(watched)).collect(),
            hops: vec![Calls::default(); topology.hops.len()],
            work: 0,
            recent: VecDeque::new(),
            backlogs: Vec::new(),
        }
    }

    /// The requests that each service has had.
    pub(super) fn requests(&self) -> impl Iterator<Item = f64> {
        self.services.iter().map(|it| it.requests as f64)
    }

    pub(super) fn start_second(&mut self, queue_depths: &[usize]) {
        self.backlogs.push(queue_depths.iter().sum());
        for (service, &depth) in self.services.iter_mut().zip(queue_depths) {
            service.drained = depth <= service.standing_queue;
        }
        self.hops.fill(Calls::default());
    }

    pub(super) fn end_second(&mut self) {
        if self.recent.len() == HOLD_S as usize {
            self.recent.pop_front();
        }
        let drained = self.services.iter().map(|it| it.drained).collect();
        self.recent.push_back((drained, self.hops.clone()));
        for service in &mut self.services {
            let undrained = service.seconds_undrained + 1;
            service.seconds_undrained = if service.drained { 0 } else { undrained };
        }
    }

    /// Whether the last [`HOLD_S`] seconds were healthy, after a shock to the service `struck`.
    ///
    /// An empty queue is not enough: a short queue or a gate can empty it by failing every call.
    /// Nor is the clients' success, since an optional hop can stay down unseen, nor a service's,
    /// since a busy caller can hide a quiet one.
    pub(super) fn is_healthy(&self, struck: usize, subject: &Subject) -> bool {
        let hold = HOLD_S as usize;
        if self.recent.len() < hold || !self.recent[0].0[struck] {
            return false;
        }
        let mut on_hops = vec![Calls::default(); self.hops.len()];
        let mut to_services = vec![Calls::default(); self.services.len()];
        for (hop, &calls) in (self.recent.iter()).flat_map(|(_, hops)| hops.iter().enumerate()) {
            on_hops[hop].add(calls);
            to_services[self.service_of_hop[hop]].add(calls);
        }
        let mut hops = on_hops.iter().zip(&subject.hop_success);
        if !hops.all(|(calls, &idle)| calls.are_healthy(idle, CHANCE)) {
            return false;
        }
        if !subject.is_graph() {
            return to_services[0].are_healthy(subject.idle[0].success, 0.0);
        }
        // A backlog moves from queue to queue, so one that was empty may since have filled.
        let drained = |service: usize, from: usize| {
            (self.recent.range(from..from + hold / 2)).any(|(drained, _)| drained[service])
        };
        let idle = subject.idle.iter().map(|it| &it.success);
        let mut calls = to_services.iter().zip(idle);
        (0..self.services.len()).all(|it| drained(it, 0) && drained(it, hold / 2))
            && calls.all(|(calls, &idle)| calls.are_healthy(idle, CHANCE))
    }

    /// Whether the queue of `service` has not emptied for [`HOLD_S`] seconds.
    pub(super) fn is_backed_up(&self, service: usize) -> bool {
        self.services[service].seconds_undrained >= HOLD_S as usize
    }

    /// Whether some queue has not drained in two spans, and the backlog has not shrunk between them.
    pub(super) fn has_stuck(&self) -> bool {
        let mut least = self.backlogs.rchunks(SPAN_S).map(|span| span.iter().min());
        self.backlogs.len().is_multiple_of(SPAN_S)
            && (self.services.iter()).any(|it| it.seconds_undrained >= 2 * SPAN_S)
            && least.next() >= least.next()
    }
}

impl Sink for Watch {
    #[inline]
    fn record(&mut self, event: Event) {
        let service = &mut self.services[self.service_of_hop[event.hop() as usize]];
        match event {
            Event::Arrived { queue_depth, .. } => {
                self.work += 1;
                service.requests += 1;
                service.drained |= queue_depth as usize <= service.standing_queue;
            }
            Event::CallEnded {
                succeeded,
                attempts,
                ..
            } => {
                self.work += u64::from(attempts == 0);
                self.hops[event.hop() as usize].count(succeeded);
            }
            _ => {}
        }
    }
}
