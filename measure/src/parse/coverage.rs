//! Which callers and services the logs speak for, and so which figures are not known.
//!
//! No lines from a service can mean that it had no requests, or that its log is missing. It means
//! the first only if nothing shows otherwise, and all of its callers are spoken for.

use super::graph::Graph;
use super::hops::{Tally, Traffic};
use super::traffic::Lead;
use crate::summary::ModeSummary;

pub(super) struct Coverage {
    /// For each hop of the outline.
    hops: Vec<Tally>,
    /// For each service: of the hops to it.
    received: Vec<Tally>,
    /// For each service, and last for all the clients together: of the hops that it makes.
    made: Vec<Tally>,
    /// Whether each of `received` lacks its requests, and each of `made` its calls.
    lacks_requests: Vec<bool>,
    lacks_calls: Vec<bool>,
    has_traffic: bool,
}

impl Coverage {
    pub(super) fn of(graph: &Graph, traffic: &[Traffic<'_>]) -> Self {
        let clients = graph.outline.services.len();
        let mut hops = vec![Tally::default(); graph.outline.hops.len()];
        let mut received = vec![Tally::default(); clients];
        let mut made = vec![Tally::default(); clients + 1];
        for (Traffic { tally, .. }, &place) in traffic.iter().zip(&graph.places) {
            let (caller, to) = ends(graph, place as usize);
            made[caller].absorb(tally);
            received[to].absorb(tally);
            if let Some(hop) = hops.get_mut(place as usize) {
                hop.absorb(tally);
            }
        }
        let was_busy = |service: usize| {
            received[service].has_sent() || made[service].has_sent() || made[service].calls > 0
        };
        let mut lacks_requests: Vec<bool> = (0..clients)
            .map(|it| received[it].requests == 0 && (was_busy(it) || !graph.is_whole))
            .collect();
        let mut callees = vec![Vec::new(); clients + 1];
        for (caller, to) in (0..hops.len()).map(|place| ends(graph, place)) {
            callees[caller].push(to);
        }

        let may_lack_calls = |&caller: &usize| match lacks_requests.get(caller) {
            Some(&lacks_requests) => lacks_requests || made[caller].has_sent(),
            None => !traffic.is_empty(),
        };
        let mut doubted: Vec<usize> = (0..=clients).filter(may_lack_calls).collect();
        let mut lacks_calls = vec![false; clients + 1];
        // Each caller's hops are followed at most once.
        while let Some(caller) = doubted.pop() {
            if made[caller].calls > 0 || std::mem::replace(&mut lacks_calls[caller], true) {
                continue;
            }
            for &to in callees[caller]
                .iter()
                .filter(|&&to| received[to].requests == 0)
            {
                lacks_requests[to] = true;
                doubted.push(to);
            }
        }
        Self {
            hops,
            received,
            made,
            lacks_requests,
            lacks_calls,
            has_traffic: !traffic.is_empty(),
        }
    }

    /// The lines on all the clients' hops.
    pub(super) fn of_clients(&self) -> &Tally {
        &self.made[self.received.len()]
    }

    /// Where the records of each of the lane's hops lead, by its number.
    pub(super) fn leads(&self, graph: &Graph) -> Vec<Lead> {
        let lead = |&hop: &u32| {
            let (caller, to) = ends(graph, hop as usize);
            let is_clients = caller == self.received.len();
            let is_strangers =
                graph.names_hops && is_clients && hop as usize >= graph.clients.len();
            Lead {
                hop,
                has_requests: self.received[to].requests > 0,
                has_attempts: self.made[caller].attempts > 0 && !is_strangers,
                draws_hops: is_clients && graph.is_whole,
            }
        };
        graph.places.iter().map(lead).collect()
    }

    /// The places of the services whose requests are not known.
    pub(super) fn unseen_services(&self) -> impl Iterator<Item = usize> {
        (0..self.lacks_requests.len()).filter(|&service| self.lacks_requests[service])
    }

    /// Each hop of which both sides are known, by its place.
    pub(super) fn seen_from_both_ends(
        &self,
        graph: &Graph,
    ) -> impl Iterator<Item = (usize, &Tally)> {
        self.hops
            .iter()
            .enumerate()
            .filter(|&(place, tally)| tally.calls > 0 && !self.lacks_requests[ends(graph, place).1])
    }

    /// Takes out each figure that the recorder worked out from stand-ins, or from silence.
    pub(super) fn keep_known(&self, graph: &Graph, summary: &mut ModeSummary) {
        let (outline, clients) = (&graph.outline, self.received.len());
        for service in self.unseen_services() {
            let service = &mut summary.services[service];
            (service.requests, service.peak_queue_depth) = (None, None);
        }
        if !graph.is_whole || self.unseen_services().next().is_some() {
            summary.worst_amplification = None;
        }
        // The summary has a row for the first hop with each pair of ends, in the outline's order.
        let mut rows = summary.hops.iter_mut().peekable();
        for (hop, tally) in outline.hops.iter().zip(&self.hops) {
            let to = &outline.services[hop.to].name;
            if let Some(row) = rows.next_if(|row| row.from == hop.from && row.to == *to) {
                let is_known = !self.lacks_calls[hop.caller.unwrap_or(clients)]
                    && (tally.calls > 0 || !(graph.names_hops && tally.has_sent()));
                row.calls = is_known.then_some(tally.calls as f64);
                row.attempts = is_known.then_some(tally.attempts_of_calls as f64);
            }
        }

        let of_clients = self.of_clients();
        let mut entries = outline.hops.iter().filter(|hop| hop.caller.is_none());
        let lacks_an_entry = entries.any(|hop| self.lacks_requests[hop.to]);
        if lacks_an_entry || (of_clients.requests == 0 && self.has_traffic) {
            summary.peak_rps = None;
            summary.peak_retries_100ms = None;
            summary.peak_queue_depth = None;
        }
        let has_every_request = of_clients.requests > 0 && !lacks_an_entry;
        if graph.names_hops
            && self.has_traffic
            && !of_clients.has_callers_lines()
            && !has_every_request
        {
            *summary = ModeSummary {
                name: std::mem::take(&mut summary.name),
                services: std::mem::take(&mut summary.services),
                hops: std::mem::take(&mut summary.hops),
                ..ModeSummary::default()
            };
        }
    }
}

/// The places in `made` and `received` of the hop at `place`. Requests to a lone backend may have
/// no hop, if no client is known.
fn ends(graph: &Graph, place: usize) -> (usize, usize) {
    let hop = graph.outline.hops.get(place);
    let caller = hop.and_then(|hop| hop.caller);
    (
        caller.unwrap_or(graph.outline.services.len()),
        hop.map_or(0, |hop| hop.to),
    )
}
