//! Counts for each hop, and from them the figures of each hop and service.

use std::collections::HashMap;

use stormbreak_scenario::{CallKey, bounds};

use crate::outline::Outline;
use crate::statistics::ratio;
use crate::summary::{HopSummary, ModeSummary, ServiceSummary};

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    requests: u64,
    deepest_queue: u32,
    served: u64,
    wasted: u64,
    calls: u64,
    succeeded: u64,
    cancelled: u64,
    attempts: u64,
    /// Calls that told what they drew.
    drawn: u64,
}

impl Counts {
    fn absorb(&mut self, other: &Self) {
        self.requests += other.requests;
        self.deepest_queue = self.deepest_queue.max(other.deepest_queue);
        self.served += other.served;
        self.wasted += other.wasted;
        self.calls += other.calls;
        self.succeeded += other.succeeded;
        self.cancelled += other.cancelled;
        self.attempts += other.attempts;
    }
}

#[derive(Clone, Debug)]
pub(super) struct Hops {
    /// There is one even with no hop, for requests that no known client made.
    counts: Vec<Counts>,
    plan: Plan,
}

/// The requests that each service would get if every first attempt succeeded.
#[derive(Clone, Debug)]
struct Plan {
    requests: Vec<f64>,
    /// The hops that each service makes.
    hops_of: Vec<Vec<usize>>,
    /// Hops still to follow, each with its calls. It is kept to spare an allocation.
    pending: Vec<(usize, f64)>,
}

impl Plan {
    /// Adds `calls` on a client's `hop`. `need` gives the share of them that need another hop.
    fn add(&mut self, outline: &Outline, hop: usize, calls: f64, need: impl Fn(usize) -> f64) {
        self.pending.clear();
        self.pending.push((hop, calls));
        let mut paths = 0;
        while let Some((hop, calls)) = self.pending.pop() {
            let service = outline.hops[hop].to;
            self.requests[service] += calls;
            // No scenario has more paths than this, but a log can say anything.
            paths += self.hops_of[service].len() as u64;
            if paths > bounds::REQUESTS_PER_CALL {
                return;
            }
            let below = |&it: &usize| (it, calls * need(it) * f64::from(outline.hops[it].times));
            let below = self.hops_of[service].iter().map(below);
            self.pending.extend(below.filter(|&(_, calls)| calls > 0.0));
        }
    }
}

impl Hops {
    pub(super) fn new(outline: &Outline) -> Self {
        let mut hops_of = vec![Vec::new(); outline.services.len()];
        for (index, hop) in outline.hops.iter().enumerate() {
            hop.caller.inspect(|&caller| hops_of[caller].push(index));
        }
        Self {
            counts: vec![Counts::default(); outline.hops.len().max(1)],
            plan: Plan {
                requests: vec![0.0; outline.services.len()],
                hops_of,
                pending: Vec::new(),
            },
        }
    }

    #[inline]
    pub(super) fn arrived(&mut self, hop: u32, queue_depth: u32) {
        if let Some(counts) = self.counts.get_mut(hop as usize) {
            counts.requests += 1;
            counts.deepest_queue = counts.deepest_queue.max(queue_depth);
        }
    }

    #[inline]
    pub(super) fn served(&mut self, hop: u32, abandoned: bool) {
        if let Some(counts) = self.counts.get_mut(hop as usize) {
            counts.served += 1;
            counts.wasted += u64::from(abandoned);
        }
    }

    #[inline]
    pub(super) fn call_ended(&mut self, hop: u32, attempts: u32, succeeded: bool) {
        if let Some(counts) = self.counts.get_mut(hop as usize) {
            counts.calls += 1;
            counts.succeeded += u64::from(succeeded);
            counts.attempts += u64::from(attempts);
        }
    }

    pub(super) fn call_cancelled(&mut self, hop: u32, attempts: u32) {
        self.call_ended(hop, attempts, false);
        if let Some(counts) = self.counts.get_mut(hop as usize) {
            counts.cancelled += 1;
        }
    }

    /// Counting what was drawn keeps the luck of a rare hop out of `worst_amplification`.
    pub(super) fn drew(&mut self, outline: &Outline, hop: u32, key: CallKey) {
        if (hop as usize) < outline.hops.len() {
            self.counts[hop as usize].drawn += 1;
            let need = |hop| f64::from(key.needs(hop, outline.hops[hop].share));
            self.plan.add(outline, hop as usize, 1.0, need);
        }
    }

    /// Without `has_calls`, only the services' side is known.
    pub(super) fn fill(mut self, outline: &Outline, has_calls: bool, summary: &mut ModeSummary) {
        let mut services = vec![Counts::default(); outline.services.len()];
        for (index, counts) in self.counts.iter().enumerate() {
            let hop = outline.hops.get(index);
            services[hop.map_or(0, |hop| hop.to)].absorb(counts);
            if hop.is_some_and(|hop| hop.caller.is_none()) {
                let undrawn = counts.calls.saturating_sub(counts.drawn) as f64;
                (self.plan).add(outline, index, undrawn, |hop| outline.hops[hop].share);
            }
        }
        // Attempts that were sent and never seen to arrive mean that the services' side is missing.
        let all = |count: fn(&Counts) -> u64| self.counts.iter().map(count).sum::<u64>();
        let has_requests = all(|it| it.requests) > 0 || all(|it| it.attempts) == 0;
        summary.services = (outline.services.iter().zip(&services))
            .zip(&self.plan.requests)
            .map(|((service, counts), &planned)| ServiceSummary {
                name: service.name.clone(),
                shield: service.shield,
                requests: has_requests.then_some(counts.requests as f64),
                amplification: (has_requests && planned > 0.0)
                    .then(|| counts.requests as f64 / planned),
                peak_queue_depth: has_requests.then_some(counts.deepest_queue.into()),
                wasted_share: ratio(counts.wasted, counts.served),
            })
            .collect();
        summary.worst_amplification = (summary.services.iter())
            .filter_map(|service| service.amplification)
            .reduce(f64::max);
        summary.hops = self.by_ends(outline, has_calls);
    }

    /// A service that calls another at two points of its work has one row for both.
    fn by_ends(&self, outline: &Outline, has_calls: bool) -> Vec<HopSummary> {
        let (mut rows, mut places) = (Vec::new(), HashMap::new());
        for (hop, counts) in outline.hops.iter().zip(&self.counts) {
            let place = *places.entry((&hop.from, hop.to)).or_insert_with(|| {
                rows.push((hop, Counts::default()));
                rows.len() - 1
            });
            rows[place].1.absorb(counts);
        }
        (rows.into_iter())
            .map(|(hop, counts)| HopSummary {
                from: hop.from.clone(),
                to: outline.services[hop.to].name.clone(),
                calls: has_calls.then_some(counts.calls as f64),
                attempts: has_calls.then_some(counts.attempts as f64),
                success_rate: ratio(counts.succeeded, counts.calls - counts.cancelled),
                amplification: ratio(counts.attempts, counts.calls),
                policy: hop.policy.clone(),
            })
            .collect()
    }
}
