//! Puts a shield before the mock host, and notes what it does to each request.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use http::Request;
use stormbreak::{Mode, Shield};
use tower::{Layer, ServiceExt, service_fn};

use super::over_http::{Reply, World};
use super::through_core::Hold;
use super::{Planned, Run, Traffic};

/// What the callers of a shield tell it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Callers {
    /// Nothing, so it sees only that they leave.
    Silent,
    /// Their time left, and which attempts are retries.
    Cooperating,
}

impl Traffic {
    /// The callers have no gate, so that whatever is held is held by the shield.
    pub(crate) fn through_shield(&self, shield: fn() -> Shield, callers: Callers) -> Run {
        let mut traffic = self.clone();
        traffic.shield = Some((shield, callers));
        traffic.over_http(Mode::TokenBucket)
    }
}

/// A request at the shield, which enters the trace when it is answered or dropped.
struct Stay<'a> {
    world: &'a World,
    flow: usize,
    arrived: f64,
    served: OnceLock<f64>,
    status: Option<u16>,
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        let (now, served) = (self.world.now(), self.served.get().copied());
        let mut trace = self.world.trace.lock().unwrap();
        if served != Some(self.arrived) {
            let (flow, from, to) = (self.flow, self.arrived, served.unwrap_or(now));
            trace.holds.push(Hold { flow, from, to });
        }
        let Some(served) = served else { return };
        trace.attempts.push(served);
        if !matches!(self.status, Some(200 | 404)) {
            trace.failures.push(now);
        }
        // Even if its call was cancelled, which a server cannot tell from a timeout.
        trace.slowest = trace.slowest.max(now - served);
    }
}

impl World {
    /// Each host has a shield of its own.
    pub(super) async fn shielded<F: Future<Output = Reply>>(
        self: Arc<Self>,
        new_shield: fn() -> Shield,
        call: Planned,
        request: Request<()>,
        host: impl Fn() -> F + Clone,
    ) -> Result<Reply, Infallible> {
        let name = request.uri().host().unwrap().to_owned();
        let shield = (self.shields.lock().unwrap().entry(name))
            .or_insert_with(new_shield)
            .clone();
        let mut stay = Stay {
            world: &self,
            flow: call.flow,
            arrived: self.now(),
            served: OnceLock::new(),
            status: None,
        };
        let (served, world) = (&stay.served, &*self);
        let handler = service_fn(move |_| {
            served.set(world.now()).unwrap();
            host().map(Ok::<_, Infallible>)
        });
        let response = shield.layer(handler).oneshot(request).await?;
        stay.status = Some(response.status().as_u16());
        Ok(response)
    }
}
