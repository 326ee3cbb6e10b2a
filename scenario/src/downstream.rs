//! Which hops one request makes, in what order, and what it then answers. Both engines drive this.

use crate::random::Stream;
use crate::topology::Topology;

/// What is drawn once for a client's call, and goes with every request that follows from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallKey(pub u32);

impl CallKey {
    /// The key of the clients' call `number` in a run.
    #[inline]
    pub fn of(seed: u64, number: u64) -> Self {
        Self(Stream::Needs.seed(seed, number) as u32)
    }

    /// Whether this call is among the `share` that need `hop`.
    #[inline]
    pub fn needs(self, hop: usize, share: f64) -> bool {
        let draw = || f64::from(Stream::Needs.seed(self.0.into(), hop as u64) as u32);
        share >= 1.0 || draw() < share * (f64::from(u32::MAX) + 1.0)
    }
}

/// The hops of one request whose own work has succeeded.
///
/// Start what [`next_call`](Self::next_call) gives until it gives `None`, and again after each
/// call has [`ended`](Self::ended). Once none is running, the request is over.
#[derive(Clone, Debug)]
pub struct Downstream {
    key: CallKey,
    parallel: bool,
    /// The hops that it has not finished starting.
    hops: std::ops::Range<u32>,
    /// Calls started on the first of those.
    started: u32,
    running: u32,
    failed: bool,
}

impl Downstream {
    /// The hops of a request to `service`, made for the client's call with `key`.
    #[inline]
    pub fn new(topology: &Topology, service: usize, key: CallKey) -> Self {
        let service = &topology.services[service];
        Self {
            key,
            parallel: service.parallel,
            hops: service.hops.start as u32..service.hops.end as u32,
            started: 0,
            running: 0,
            failed: false,
        }
    }

    /// The hop of a call that is to start now.
    #[inline]
    pub fn next_call(&mut self, topology: &Topology) -> Option<u32> {
        if !self.parallel && (self.failed || self.running > 0) {
            return None;
        }
        while !self.hops.is_empty() {
            let index = self.hops.start as usize;
            let hop = &topology.hops[index];
            if self.started < hop.times && self.key.needs(index, hop.share) {
                self.started += 1;
                self.running += 1;
                return Some(self.hops.start);
            }
            (self.hops.start, self.started) = (self.hops.start + 1, 0);
        }
        None
    }

    /// Takes the end of a call on `hop`.
    #[inline]
    pub fn ended(&mut self, topology: &Topology, hop: u32, succeeded: bool) {
        self.running -= 1;
        self.failed |= !succeeded && !topology.hops[hop as usize].optional;
    }

    /// The key that its calls pass on.
    #[inline]
    pub fn key(&self) -> CallKey {
        self.key
    }

    /// Whether any of its calls has started and not ended.
    #[inline]
    pub fn is_running(&self) -> bool {
        self.running > 0
    }

    /// Whether a hop that it needs has failed, which makes its answer 503.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failed
    }
}
