//! Runs traffic through the tower HTTP adapter, on a paused clock.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use http_body_util::Empty;
use stormbreak::http::Retry;
use stormbreak::{Mode, Policy, Shield, unstable};
use tokio::time::{Instant, advance, sleep, sleep_until, timeout};
use tower::{Layer, ServiceExt, service_fn};

use super::{Answer, Callers, Ended, Host, Planned, Run, Trace, Traffic, in_mode, seconds};

pub(super) type Reply = Response<Empty<Bytes>>;

pub(super) struct World {
    pub(super) traffic: Traffic,
    policy: Policy,
    host: Mutex<Host>,
    began: Instant,
    pub(super) shields: Mutex<HashMap<String, Shield>>,
    pub(super) trace: Mutex<Trace>,
}

impl Traffic {
    pub(crate) fn over_http(&self, mode: Mode) -> Run {
        self.over_http_with_pause(mode, None)
    }

    /// No task runs during `pause`. Whatever fell due in it happens at its end.
    pub(crate) fn over_http_with_pause(&self, mode: Mode, pause: Option<Range<f64>>) -> Run {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            if let Some(pause) = pause {
                tokio::spawn(async move {
                    sleep(seconds(pause.start)).await;
                    advance(seconds(pause.end - pause.start)).await;
                });
            }
            self.run(mode).await
        })
    }

    async fn run(&self, mode: Mode) -> Run {
        let world = Arc::new(World {
            traffic: self.clone(),
            policy: in_mode(&self.settings, mode).build().unwrap(),
            host: Mutex::new(Host::new(self.workers)),
            began: Instant::now(),
            shields: Mutex::default(),
            trace: Mutex::default(),
        });
        for (at, settings) in self.updates.clone() {
            let policy = world.policy.clone();
            tokio::spawn(async move {
                sleep(seconds(at)).await;
                policy.update(&in_mode(&settings, mode)).unwrap();
            });
        }
        let mut running = Vec::new();
        for call in self.plan() {
            if call.start > world.now() {
                sleep_until(world.began + seconds(call.start)).await;
            }
            running.push(tokio::spawn(Arc::clone(&world).call(call)));
        }
        let mut calls = Vec::new();
        for call in running {
            calls.push(call.await.unwrap());
        }
        let snapshot = world.policy.snapshot();
        let mut trace = std::mem::take(&mut *world.trace.lock().unwrap());
        trace.calls = calls.len();
        Run {
            calls,
            snapshot,
            trace,
        }
    }
}

impl World {
    pub(super) fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    async fn call(self: Arc<Self>, call: Planned) -> Ended {
        let (world, attempts) = (Arc::clone(&self), Arc::new(AtomicU32::new(0)));
        let host = move || {
            let (flow, attempt) = (
                &world.traffic.flows[call.flow],
                attempts.fetch_add(1, Relaxed),
            );
            respond((world.host.lock().unwrap()).answer(flow, call, attempt + 1, world.now()))
        };
        let (world, shield) = (Arc::clone(&self), self.traffic.shield);
        let host = service_fn(move |request: Request<_>| match shield {
            Some((shield, _)) => Arc::clone(&world)
                .shielded(shield, call, request.map(drop), host.clone())
                .boxed(),
            None => host().map(Ok::<_, Infallible>).boxed(),
        });
        let (flow, start) = (&self.traffic.flows[call.flow], self.now());
        let overrides = unstable::overrides(self.traffic.options(call));
        let request = Request::get((flow.url)(call.number)).extension(overrides);
        let request = (flow.headers.iter()).fold(request, |all, (name, it)| all.header(*name, it));
        let cooperates = matches!(shield, Some((_, Callers::Cooperating)));
        let client = Retry::new(self.policy.clone())
            .cooperate(cooperates)
            .layer(host);
        let sent = client.oneshot(request.body(Empty::<Bytes>::new()).unwrap());
        let ended = timeout(seconds(flow.patience), sent).await;
        Ended {
            flow: call.flow,
            start,
            end: self.now(),
            // A 404 is the right answer to its request.
            succeeded: matches!(ended, Ok(Ok(got)) if matches!(got.status().as_u16(), 200 | 404)),
        }
    }
}

async fn respond(answer: Answer) -> Reply {
    if answer.latency > 0.0 {
        sleep(seconds(answer.latency)).await;
    }
    let mut response = Response::builder().status(answer.status);
    if let Some(wait) = answer.retry_after {
        response = response.header("retry-after", wait);
    }
    response.body(Empty::new()).unwrap()
}
