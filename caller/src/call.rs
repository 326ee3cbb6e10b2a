//! One call, from its scheduled start to its last line in the log.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use serde::Serialize;
use stormbreak::StopReason;
use stormbreak::http::Retry;
use stormbreak::unstable::CallOptions;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_measure::line::{self, AttemptOutcome, CallOutcome};
use stormbreak_scenario::CallKey;
use stormbreak_service::wire;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::attempt::Trace;
use crate::caller::Overloaded;
use crate::foreign;
use crate::lane::Lane;
use crate::patience::Patience;

/// Which call to make.
#[derive(Clone, Copy, Debug)]
pub struct CallSpec {
    /// When it should have started. Its latency counts from here, however late it does.
    pub scheduled: Instant,
    /// The hop that it is made on.
    pub hop: u32,
    /// Which instance of the hop's caller makes it.
    pub instance: u32,
    /// The seed of its jitter, for a run that should repeat.
    pub seed: Option<u64>,
    /// What the client's call drew. If absent, one is drawn where it matters.
    pub key: Option<CallKey>,
    /// When the request that makes it times out, if it would then be dropped with that request.
    pub cutoff: Option<Instant>,
}

impl CallSpec {
    /// A call from the first client, due at `scheduled`.
    pub fn at(scheduled: Instant) -> Self {
        Self {
            scheduled,
            hop: 0,
            instance: 0,
            seed: None,
            key: None,
            cutoff: None,
        }
    }
}

/// How a call went, as `/trigger` reports it.
#[derive(Clone, Debug, Serialize)]
pub struct CallReport {
    /// The id that both agents' logs know it by.
    pub id: String,
    /// Whether it succeeded, failed, or could not be seen through.
    pub outcome: CallOutcome,
    /// The HTTP status of the attempt that succeeded, or else of the last to end, if it got one.
    pub status: Option<u16>,
    /// How many attempts it made.
    pub attempts: u32,
    /// Why it made no more.
    pub stop: &'static str,
    /// What went wrong with the last attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// From its scheduled start to its end.
    pub elapsed_ms: u128,
    /// How long after its scheduled start it began.
    #[serde(skip)]
    pub late: Duration,
    /// When it ended.
    #[serde(skip)]
    pub end: Instant,
}

impl Lane {
    /// Starts all of `calls`, or none. Each runs to its end whether or not its handle is kept, and
    /// then goes through `ended`.
    ///
    /// # Errors
    ///
    /// If the agent has no room for so many.
    pub fn start<T: Send + 'static>(
        self: &Arc<Self>,
        calls: impl ExactSizeIterator<Item = CallSpec>,
        ended: impl FnOnce(CallReport) -> T + Clone + Send + 'static,
    ) -> Result<Vec<JoinHandle<T>>, Overloaded> {
        let mut room = self.caller.reserve(calls.len())?;
        self.introduce();
        let start = |spec| {
            let (lane, place, ended) = (self.clone(), room.split(1), ended.clone());
            self.caller.lifecycle.spawn(async move {
                let report = lane.call(spec).await;
                drop(place);
                ended(report)
            })
        };
        Ok(calls.map(start).collect())
    }

    /// Makes one call for a request that a service is working on, and says whether it succeeded.
    /// Dropping the future cancels it.
    ///
    /// # Errors
    ///
    /// If the agent has no room for it.
    pub async fn call_for_request(self: &Arc<Self>, spec: CallSpec) -> Result<bool, Overloaded> {
        let _place = self.caller.reserve(1)?;
        let mut call = Running::begin(self, spec);
        let loser = self.may_lose(spec.hop).then(|| call.trace.clone());
        let stop = {
            let run = pin!(call.run());
            // Declared last, so that it is dropped before the attempts in flight are.
            let _notice = loser.map(|trace| CancelNotice(trace, spec.cutoff));
            run.await
        };
        Ok(call.end(End::Stopped(stop)).outcome == CallOutcome::Success)
    }

    async fn call(self: Arc<Self>, spec: CallSpec) -> CallReport {
        let mut call = Running::begin(&self, spec);
        let end = tokio::select! {
            biased;
            stop = call.run() => End::Stopped(stop),
            () = self.caller.lifecycle.cut_off() => End::Shutdown,
        };
        call.end(end)
    }

    /// Makes the attempts, and says why they stopped unless one succeeded.
    async fn send(&self, spec: CallSpec, trace: &Arc<Trace>) -> Option<StopReason> {
        let (policy, options) = self.policies.for_call(spec.hop, spec.instance);
        if self.tells_patience {
            trace.progress().patience = Patience::of_call(policy, options, spec.cutoff);
        }
        let request = |client: &ClientWithMiddleware| {
            let mut request = client
                .get(self.target_of(spec.hop).url.clone())
                .header(wire::LANE, &self.header)
                .header(wire::CALL, &trace.id);
            if self.plan.topology.is_graph() {
                request = request.header(wire::CALLER, wire::encode_name(self.client_of(spec.hop)));
            }
            match spec.key {
                Some(CallKey(key)) => request.header(wire::KEY, key),
                None => request,
            }
        };
        #[cfg(feature = "peers")]
        if let stormbreak_scenario::Driver::Peer(peer) = self.plan.policy_of(spec.hop as usize).1 {
            let limits = stormbreak::unstable::resolved(policy);
            let call = crate::peers::call(peer, &limits, &self.caller.http, trace, request);
            return Box::pin(call).await;
        }
        let overrides = stormbreak::unstable::overrides(CallOptions {
            seed: spec.seed,
            ..options
        });
        let retry = Retry::new(policy.clone()).per_destination(false);
        let hop = &self.plan.hops[spec.hop as usize];
        let client = ClientBuilder::new(self.caller.http.clone());
        let client = match hop.retry_on {
            Some(retry_on) => foreign::layers(client, retry, retry_on, hop.hedges()),
            None => client.with(retry.cooperate(hop.cooperates)),
        };
        let client = client.with_arc(trace.clone()).build();
        let result = request(&client).with_extension(overrides).send().await;
        stormbreak::reqwest::outcome(&result).stop_reason()
    }
}

/// When dropped, it tells a call that any attempts still in flight are cancelled, unless the request
/// that made it has timed out by then.
struct CancelNotice(Arc<Trace>, Option<Instant>);

impl Drop for CancelNotice {
    fn drop(&mut self) {
        self.0.progress().is_cancelled = self.1.is_none_or(|cutoff| Instant::now() < cutoff);
    }
}

/// Why a call is over.
enum End {
    /// Its policy is done with it, for this reason unless it succeeded.
    Stopped(Option<StopReason>),
    /// The request that made it was dropped.
    Cancelled,
    /// The agent is stopping.
    Shutdown,
}

/// A call that has begun. Its end is written down once, even if it is dropped.
struct Running<'a> {
    lane: &'a Lane,
    spec: CallSpec,
    trace: Arc<Trace>,
    late: Duration,
    has_ended: bool,
}

impl<'a> Running<'a> {
    fn begin(lane: &'a Arc<Lane>, spec: CallSpec) -> Self {
        lane.meters.in_flight.increment(1);
        lane.tally.call_started();
        let key = || spec.key.unwrap_or_else(|| lane.caller.draw_key());
        Self {
            lane,
            spec: CallSpec {
                key: lane.draws_hops.then(key),
                ..spec
            },
            trace: Trace::new(lane.clone(), spec.hop),
            late: Duration::ZERO,
            has_ended: false,
        }
    }

    async fn run(&mut self) -> Option<StopReason> {
        self.trace.wait_for_first_socket().await;
        self.late = self.spec.scheduled.elapsed();
        self.lane.send(self.spec, &self.trace).await
    }

    fn end(&mut self, end: End) -> CallReport {
        self.has_ended = true;
        let (lane, spec, progress) = (self.lane, self.spec, self.trace.finish());
        let last = progress.last;
        let (outcome, reason, stop) = match (end, last.as_ref().map(|last| last.outcome)) {
            (End::Stopped(_), Some(AttemptOutcome::Success)) => {
                (CallOutcome::Success, None, "success")
            }
            (End::Cancelled, _) if progress.is_cancelled => {
                (CallOutcome::Cancelled, None, line::CANCELLED)
            }
            (End::Cancelled, _) => (CallOutcome::Failure, None, line::CANCELLED),
            _ if progress.starved => (CallOutcome::Local, None, "out_of_sockets"),
            (End::Shutdown, _) => (CallOutcome::Local, None, "shutdown"),
            (End::Stopped(reason), _) => {
                let reason = reason.unwrap_or(StopReason::NotRetryable);
                (CallOutcome::Failure, Some(reason), reason.as_str())
            }
        };

        let end = Instant::now();
        lane.steering().record(Event::CallEnded {
            start: lane.time(spec.scheduled).as_nanos(),
            end: lane.time(end).as_nanos(),
            hop: spec.hop,
            attempts: progress.attempts,
            succeeded: outcome == CallOutcome::Success,
            stop: reason,
        });
        lane.meters.call_ended(outcome, reason);
        lane.tally.call_ended(outcome);
        lane.meters.in_flight.decrement(1);
        let is_a_clients = lane.plan.topology.hops[spec.hop as usize].caller.is_none();
        let line = line::Call {
            lane: Cow::Borrowed(lane.name()),
            client: Cow::Borrowed(lane.client_of(spec.hop)),
            call: Cow::Borrowed(&self.trace.id),
            start: lane.caller.log.timestamp(spec.scheduled),
            attempts: progress.attempts,
            outcome,
            stop: (outcome != CallOutcome::Success).then_some(Cow::Borrowed(stop)),
            key: spec.key.filter(|_| is_a_clients).map(|CallKey(key)| key),
        };
        lane.log_on(spec.hop, end, line);
        CallReport {
            id: self.trace.id.clone(),
            outcome,
            status: last.as_ref().and_then(|last| last.status),
            attempts: progress.attempts,
            stop,
            error: last.and_then(|last| last.error),
            elapsed_ms: end.saturating_duration_since(spec.scheduled).as_millis(),
            late: self.late,
            end,
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.end(match self.lane.caller.lifecycle.is_stopping() {
                true => End::Shutdown,
                false => End::Cancelled,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use stormbreak_service::Listener;
    use stormbreak_service::log::Log;

    use super::*;
    use crate::addresses::Addresses;
    use crate::caller::Caller;

    const PINNED: &str = "
duration: 1s
clients: [{name: web, rate: 1}, {name: batch, rate: 1, mode: dirb}]
policy: {max_attempts: 1, attempt_timeout: 1s}
";

    #[tokio::test(start_paused = true)]
    async fn a_client_pinned_to_dirb_stays_out_of_the_lanes_window() {
        let silent = Listener::loopback().unwrap();
        let mut addresses = Addresses::default();
        addresses.set(0, Addresses::url_of(silent.addr()).unwrap());
        let log = Log::to(std::io::sink()).unwrap();
        let caller = Caller::new("agent_a", &addresses, 1, &log).unwrap();
        let scenario = stormbreak_scenario::parse(PINNED, "pinned", &[]).unwrap();
        let lane = Lane::open(&caller, &scenario.lane("dirb").unwrap(), Instant::now()).unwrap();
        for (hop, seen) in [(1, 0.0), (0, 1.0)] {
            let spec = CallSpec {
                hop,
                ..CallSpec::at(Instant::now())
            };
            assert_eq!(lane.clone().call(spec).await.attempts, 1);
            // Only slots that have ended are told.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let telemetry = lane.telemetry().unwrap();
            let tally = telemetry.tally(Duration::from_secs(30), Duration::ZERO);
            assert_eq!(tally.attempts(), seen, "after hop {hop}");
        }
    }
}
