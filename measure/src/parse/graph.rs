//! Who calls whom in a lane: what its outline says, and then whatever else its traffic shows.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use stormbreak_scenario::BACKEND;
use stormbreak_scenario::bounds::REQUESTS_PER_CALL;

use super::context::{Context, LaneLog};
use super::hops::Traffic;
use super::outline::OutlineLog;
use crate::{HopOutline, Outline, ServiceOutline};

/// Stands for whoever sent requests that do not name their sender.
const STRANGER: &str = "(unknown)";

pub(super) struct Graph {
    pub(super) outline: Outline,
    /// The names on the first hops. Those of strangers follow, and then those of services.
    pub(super) clients: Vec<String>,
    /// Each hop's place in the outline, by its number within the lane. Lines cannot tell apart two
    /// hops with the same ends, and nor does any figure, so the first stands for both.
    pub(super) places: Vec<u32>,
    /// Whether its lines are those of a run with several services, however few of them are seen.
    pub(super) names_hops: bool,
    /// Whether some of its lines are those of a run with one backend, and some are not.
    pub(super) is_mixed: bool,
    /// Whether it is known which requests each client's call needs.
    pub(super) is_whole: bool,
    /// A caller that was taken for a service, since nothing shows that it is a client.
    pub(super) doubtful: Option<String>,
}

#[derive(Default)]
struct Builder {
    outline: Outline,
    services: HashMap<String, usize>,
}

impl Graph {
    pub(super) fn of(context: &Context, log: &LaneLog, traffic: &[Traffic<'_>]) -> Self {
        let has_ends = traffic.iter().any(|hop| hop.to.is_some());
        let lacks_ends = traffic.iter().any(|hop| hop.to.is_none());
        let told = [&log.outline, &context.outline]
            .into_iter()
            .find(|told| !told.is_empty())
            // Agents that serve a graph may share a log with others that do not.
            .filter(|told| has_ends || !lacks_ends || told.services.count() == Some(1));
        let mut builder = told.map(Builder::of).unwrap_or_default();
        let services_told = told.and_then(|told| told.services.count());
        let has_every_service = services_told == Some(builder.outline.services.len());
        let names_hops = has_ends || builder.outline.is_graph();

        let backend = (lacks_ends || !names_hops).then(|| match services_told {
            Some(1) if has_every_service => 0,
            _ => builder.service(BACKEND),
        });
        let struck = context.struck.sorted().filter(|_| names_hops);
        let called = traffic.iter().filter_map(|hop| hop.to);
        for name in called.chain(struck).collect::<BTreeSet<_>>() {
            builder.service(name);
        }

        let stranger = stranger(&builder.outline, traffic);
        // A line without a `hop` counts on any client's hop to the backend, if there is one.
        let idle = || log.hops.clients.sorted().filter(|_| !names_hops);
        let of_backend = traffic.iter().filter(|hop| hop.to.is_none());
        let any_client = of_backend.filter_map(|hop| hop.from).chain(idle()).min();
        let ends: Vec<(&str, usize)> = (traffic.iter())
            .map(|hop| match hop.to {
                Some(to) => (hop.from, builder.services[to]),
                None => (hop.from.or(any_client), backend.unwrap_or_default()),
            })
            .map(|(from, to)| (from.unwrap_or(&stranger), to))
            .collect();

        let listed = log.run.as_ref().map_or(&[][..], |(_, run)| &run.clients);
        let known: HashSet<_> = (builder.outline.hops.iter())
            .map(|hop| (&*hop.from, hop.to))
            .collect();
        let mut untold: Vec<(&str, usize)> = (ends.iter().copied())
            .chain(idle().map(|client| (client, backend.unwrap_or_default())))
            .filter(|ends| !known.contains(ends) && (names_hops || ends.0 != stranger))
            .collect();
        untold.sort_by_cached_key(|&(from, to)| {
            let place = listed.iter().position(|name| name == from);
            (place.unwrap_or(usize::MAX), from, to)
        });
        untold.dedup();
        let has_every_hop = untold.is_empty()
            && told.and_then(|told| told.hops.count()) == Some(builder.outline.hops.len());

        let clients = known_clients(log, told, traffic);
        let mut doubtful = None;
        for (from, to) in untold {
            let caller = match builder.services.get(from) {
                _ if !names_hops || from == stranger => None,
                Some(&service) => Some(service),
                None if has_every_service || clients.contains(from) => None,
                None => {
                    doubtful = doubtful.or(log.run.is_none().then(|| from.to_owned()));
                    Some(builder.service(from))
                }
            };
            let hop = HopOutline::of_client(from, to);
            builder.outline.hops.push(HopOutline { caller, ..hop });
        }

        let mut outline = builder.outline;
        (outline.hops).sort_by_key(|hop| (hop.caller.is_some(), hop.from == stranger));
        let places: HashMap<_, _> = (outline.hops.iter().enumerate().rev())
            .map(|(place, hop)| ((&*hop.from, hop.to), place as u32))
            .collect();
        Self {
            places: (ends.iter().map(|ends| places.get(ends).map_or(0, |it| *it))).collect(),
            clients: (outline.hops.iter())
                .take_while(|hop| hop.caller.is_none() && hop.from != stranger)
                .map(|hop| hop.from.clone())
                .collect(),
            names_hops,
            is_mixed: has_ends && lacks_ends,
            is_whole: !names_hops || (has_every_service && has_every_hop && is_runnable(&outline)),
            doubtful,
            outline,
        }
    }
}

impl Builder {
    fn of(told: &OutlineLog) -> Self {
        let mut builder = Self::default();
        for line in told.services.found() {
            let place = builder.service(&line.name);
            let service = &mut builder.outline.services[place];
            (service.workers, service.shield) = (line.workers, line.shield);
            service.capacity = line.capacity.filter(|&capacity| capacity > 0.0);
        }
        for line in told.hops.found() {
            let hop = HopOutline {
                from: line.from.clone(),
                caller: (!line.from_client).then(|| builder.service(&line.from)),
                to: builder.service(&line.to),
                times: line.times,
                share: line.share.clamp(0.0, 1.0),
                attempt_timeout: line.attempt_timeout_us.map(Duration::from_micros),
                deadline: line.deadline_us.map(Duration::from_micros),
                longest_call: (line.longest_call_us.or(line.deadline_us))
                    .map(Duration::from_micros),
                cooperates: line.cooperates,
                policy: line.policy.clone().filter(|policy| policy.is_object()),
            };
            builder.outline.hops.push(hop);
        }
        builder
    }

    /// The place of the service of that name, which is added if it is new.
    fn service(&mut self, name: &str) -> usize {
        let services = &mut self.outline.services;
        *self.services.entry(name.to_owned()).or_insert_with(|| {
            services.push(ServiceOutline {
                name: name.to_owned(),
                ..ServiceOutline::default()
            });
            services.len() - 1
        })
    }
}

/// A name for strangers that no caller has.
fn stranger(outline: &Outline, traffic: &[Traffic<'_>]) -> String {
    let callers: HashSet<&str> = (traffic.iter().filter_map(|hop| hop.from))
        .chain(outline.hops.iter().map(|hop| &*hop.from))
        .collect();
    let mut name = STRANGER.to_owned();
    while callers.contains(&*name) {
        name.push('?');
    }
    name
}

/// The callers that are clients, unless something calls them.
fn known_clients<'a>(
    log: &'a LaneLog,
    told: Option<&'a OutlineLog>,
    traffic: &[Traffic<'a>],
) -> HashSet<&'a str> {
    let in_outline = (told.into_iter().flat_map(|told| told.hops.found()))
        .filter_map(|hop| hop.from_client.then_some(&*hop.from));
    // A service would have logged the requests that led to its calls.
    let with_calls = (traffic.iter())
        .filter(|hop| log.run.is_none() && hop.tally.has_callers_lines())
        .filter_map(|hop| hop.from);
    (log.hops
        .clients
        .sorted()
        .chain(in_outline)
        .chain(with_calls))
    .collect()
}

/// Whether no client's call leads to more requests than a scenario's may, as a cycle would.
fn is_runnable(outline: &Outline) -> bool {
    let mut hops_of = vec![Vec::new(); outline.services.len()];
    for hop in &outline.hops {
        hop.caller.inspect(|&caller| hops_of[caller].push(hop));
    }
    let mut clients = outline.hops.iter().filter(|hop| hop.caller.is_none());
    clients.all(|client| {
        let (mut requests, mut pending) = (0, vec![(client.to, 1_u64)]);
        while let Some((service, times)) = pending.pop() {
            requests += times;
            if requests > REQUESTS_PER_CALL {
                return false;
            }
            let below = hops_of[service].iter();
            pending.extend(below.map(|hop| (hop.to, times * u64::from(hop.times.max(1)))));
            if pending.len() as u64 > REQUESTS_PER_CALL {
                return false;
            }
        }
        true
    })
}
