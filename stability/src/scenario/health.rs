//! Whether a simulated system has healed, judged at every service.

use std::collections::VecDeque;

use stormbreak_measure::event::{Event, Sink};
use stormbreak_scenario::Topology;

use super::demand::{looping_workers, requests_from};
use super::experiment::HOLD_S;
use super::idle::Idle;

/// Healthy calls succeed at least this share as often as one attempt on an idle service.
const HEALTHY: f64 = 0.9;

/// Standard deviations by which a service of a graph may fall short of that. Among hundreds, some
/// always do by chance.
const CHANCE: f64 = 3.0;

/// Seconds in each of the two spans whose backlogs show whether a graph is still draining.
const SPAN_S: usize = 30;

/// Watches one run, second by second.
#[derive(Debug)]
pub(super) struct Watch {
    service_of_hop: Vec<usize>,
    services: Vec<Watched>,
    /// Attempts on all hops, and calls that a gate never let make one.
    pub(super) work: u64,
    /// The last [`HOLD_S`] seconds, each with an item for every service.
    recent: VecDeque<Vec<Second>>,
    /// Requests queued in all at the start of each second.
    backlogs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Watched {
    /// The queue that looping workers keep up by themselves, and which is therefore no backlog.
    standing_queue: usize,
    requests: u64,
    second: Second,
    seconds_undrained: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Second {
    drained: bool,
    ended: u32,
    succeeded: u32,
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
            service.second = Second {
                drained: depth <= service.standing_queue,
                ..Second::default()
            };
        }
    }

    pub(super) fn end_second(&mut self) {
        if self.recent.len() == HOLD_S as usize {
            self.recent.pop_front();
        }
        (self.recent).push_back(self.services.iter().map(|it| it.second).collect());
        for service in &mut self.services {
            let undrained = service.seconds_undrained + 1;
            service.seconds_undrained = if service.second.drained { 0 } else { undrained };
        }
    }

    /// Whether the last [`HOLD_S`] seconds were healthy, after a shock to the service `struck`.
    ///
    /// An empty queue is not enough: a short queue or a gate can empty it by failing every call.
    /// Nor is the clients' success, since an optional hop can stay down unseen.
    pub(super) fn is_healthy(&self, struck: usize, idle: &[Idle]) -> bool {
        let (hold, is_graph) = (HOLD_S as usize, self.services.len() > 1);
        let is_healthy = |(service, idle): (usize, &Idle)| {
            let seconds = || self.recent.iter().map(|second| second[service]);
            let sum = |count: fn(Second) -> u32| f64::from(seconds().map(count).sum::<u32>());
            let expected = idle.success * sum(|second| second.ended);
            let succeeded = sum(|second| second.succeeded);
            if !is_graph {
                return succeeded >= HEALTHY * expected;
            }
            // A backlog moves from queue to queue, so one that was empty may since have filled.
            let drained = |from| seconds().skip(from).take(hold / 2).any(|it| it.drained);
            let chance = CHANCE * (expected * (1.0 - idle.success)).sqrt();
            drained(0) && drained(hold / 2) && succeeded + chance >= HEALTHY * expected
        };
        self.recent.len() == hold
            && self.recent[0][struck].drained
            && idle.iter().enumerate().all(is_healthy)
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
                service.second.drained |= queue_depth as usize <= service.standing_queue;
            }
            Event::CallEnded {
                succeeded,
                attempts,
                ..
            } => {
                self.work += u64::from(attempts == 0);
                service.second.ended += 1;
                service.second.succeeded += u32::from(succeeded);
            }
            _ => {}
        }
    }
}
