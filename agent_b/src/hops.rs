//! The calls that one lane of a service makes for its requests. The scenario crate's `Downstream`
//! makes every decision; this file only carries them out.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use stormbreak_caller::{CallSpec, Caller, Lane};
use stormbreak_scenario::random::Stream;
use stormbreak_scenario::{CallKey, Downstream, Topology};
use tokio::time::Instant;

use crate::busy::Busy;

#[derive(Debug)]
pub(crate) struct Hops {
    pub(crate) busy: Arc<Busy>,
    caller: Arc<Caller>,
    mode: Arc<Lane>,
    service: usize,
    seed: u64,
    draws: AtomicU64,
    told_of_overload: Once,
}

impl Hops {
    pub(crate) fn new(
        caller: &Arc<Caller>,
        busy: &Arc<Busy>,
        mode: Arc<Lane>,
        service: usize,
        seed: u64,
    ) -> Self {
        Self {
            busy: busy.clone(),
            caller: caller.clone(),
            mode,
            service,
            seed: Stream::Hops.seed(seed, service as u64),
            draws: AtomicU64::new(0),
            told_of_overload: Once::new(),
        }
    }

    pub(crate) fn topology(&self) -> &Topology {
        &self.mode.plan().topology
    }

    /// The hops of a request that came with `key`, unless it needs none.
    pub(crate) fn needed_by(&self, key: Option<CallKey>) -> Option<Downstream> {
        let (topology, key) = (
            self.topology(),
            key.unwrap_or_else(|| self.caller.draw_key()),
        );
        let downstream = Downstream::new(topology, self.service, key);
        downstream.clone().next_call(topology).map(|_| downstream)
    }

    /// Makes them, and says whether the request has succeeded. Dropping the future cancels them.
    pub(crate) async fn make(&self, mut downstream: Downstream, cutoff: Option<Instant>) -> bool {
        let topology = self.topology();
        let instances = topology.services[self.service].instances.max(1);
        let instance = (self.draw() % u64::from(instances)) as u32;
        let mut running = FuturesUnordered::new();
        loop {
            while let Some(hop) = downstream.next_call(topology) {
                running.push(self.call(CallSpec {
                    scheduled: Instant::now(),
                    hop,
                    instance,
                    seed: Some(self.draw()),
                    key: Some(downstream.key()),
                    cutoff,
                }));
            }
            let Some((hop, succeeded)) = running.next().await else {
                return !downstream.has_failed();
            };
            downstream.ended(topology, hop, succeeded);
        }
    }

    async fn call(&self, spec: CallSpec) -> (u32, bool) {
        let ended = self.mode.call_for_request(spec).await;
        let succeeded = ended.unwrap_or_else(|why| {
            let warn = || (self.caller.log()).warn(format!("some hops failed unsent, as {why}"));
            self.told_of_overload.call_once(warn);
            false
        });
        (spec.hop, succeeded)
    }

    fn draw(&self) -> u64 {
        Stream::Hops.seed(self.seed, self.draws.fetch_add(1, Ordering::Relaxed))
    }
}
