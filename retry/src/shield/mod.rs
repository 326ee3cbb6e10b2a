//! A layer for servers, which sheds load, passes deadlines down and stops retries multiplying.
//!
//! Put a [`Shield`] on each server, outside any layer that makes requests wait:
//!
//! | Server | Line |
//! | --- | --- |
//! | axum | `router.layer(Shield::new())` |
//! | tonic | `Server::builder().layer(Shield::new())` |
//! | hyper | `TowerToHyperService::new(shield.layer(service))`, with one `shield` for all connections |
//!
//! # What it does
//!
//! **It sheds load.** While all is well it holds nothing. Once callers leave or run out of time
//! while the service keeps them waiting, it finds how many requests the route can have in hand. The
//! rest wait briefly in a bounded line, first attempts before retries and the newest first, or are
//! refused with 503 or `UNAVAILABLE`. It never cuts a handler off.
//!
//! **It passes deadlines down.** A request's time left is the least of `stormbreak-time-left-ms`,
//! `grpc-timeout` and `x-envoy-expected-rq-timeout-ms`. Every call that its handler makes through a
//! [`Policy`](crate::Policy) ends by then. A gRPC client passes that on, and so does an HTTP client
//! that is set to [`cooperate`](crate::http::Retry::cooperate). See [`carry`] for spawned tasks, and
//! [`time_left`] for other work.
//!
//! **It stops retries multiplying.** A refusal, or a failure after one of the handler's calls gave
//! up, says when or whether to retry: in `retry-after` and `x-should-retry`, or in
//! `grpc-retry-pushback-ms`.
//!
//! **It keeps workers free.** While the service is short of them, a handler's call gives up rather
//! than wait at a [`Gate`](crate::Gate).
//!
//! # Before you ship
//!
//! - Where strangers can reach the server, set [`trust_headers(false)`](Shield::trust_headers).
//! - Make health checks [`Priority::Exempt`].
//! - Try it with [`enforce(false)`](Shield::enforce), and read the [snapshot](Shield::snapshot).
//! - A request is in service until the head of its response. A body that streams takes no slot, and
//!   calls made from it inherit nothing.

mod carry;
#[cfg(feature = "metrics-025")]
mod metrics;
mod service;
mod wire;

use std::fmt;
use std::sync::Arc;

pub use carry::{Carried, carry, time_left};
pub use service::{ShieldFuture, ShieldService};
use tower_layer::Layer;

use crate::guard::Guard;
pub use crate::guard::{Priority, ShieldSnapshot};
use crate::time::Time;

/// Keeps an axum, hyper or tonic server answering in an overload. It needs no tuning.
///
/// ```
/// use axum::{Router, routing::get};
/// use stormbreak::shield::{Priority, Shield};
///
/// let app: Router = Router::new()
///     .route("/health", get(async || "ok"))
///     .layer(Shield::new().priority("/health", Priority::Exempt));
/// ```
///
/// Clones share their state, but [`enforce`](Self::enforce) and [`max_waiting`](Self::max_waiting)
/// give a shield with a new one. So set it up before you clone it.
///
/// The service below must be `Clone`, and its response's body `Default`, which is a refusal's.
#[derive(Clone)]
#[must_use]
pub struct Shield {
    state: Arc<State>,
    rules: Arc<Rules>,
}

struct State {
    guard: Arc<Guard>,
    #[cfg(feature = "metrics-025")]
    metrics: std::sync::OnceLock<metrics::Metrics>,
}

#[derive(Clone, Debug)]
struct Rules {
    enforce: bool,
    max_waiting: u32,
    trusts_headers: bool,
    tells_envoy: bool,
    priorities: Vec<(Box<str>, Priority)>,
}

impl Shield {
    /// A shield that has seen nothing, and so holds nothing.
    pub fn new() -> Self {
        let rules = Arc::new(Rules {
            enforce: true,
            max_waiting: Guard::MAX_WAITING,
            trusts_headers: true,
            tells_envoy: false,
            priorities: Vec::new(),
        });
        let state = Arc::new(State::new(&rules));
        Self { state, rules }
    }

    /// With `false`, it counts what it would have done, and changes nothing.
    pub fn enforce(mut self, enforce: bool) -> Self {
        self.rules().enforce = enforce;
        self.afresh()
    }

    /// The most requests that may wait at once, 1,000 unless set.
    pub fn max_waiting(mut self, max_waiting: u32) -> Self {
        self.rules().max_waiting = max_waiting;
        self.afresh()
    }

    /// Ranks `path` and all the paths below it. Of several that match, the longest holds.
    ///
    /// A path is as the layer sees it, so within a nested axum router it lacks the prefix. A gRPC
    /// method's is `/package.Service/Method`.
    pub fn priority(mut self, path: &str, priority: Priority) -> Self {
        let path = path.trim_end_matches('/').into();
        self.rules().priorities.push((path, priority));
        self
    }

    /// With `false`, as suits a service at the edge, it removes all that a request says of its
    /// deadline or its attempts, and answers in no header of our own.
    pub fn trust_headers(mut self, trust: bool) -> Self {
        self.rules().trusts_headers = trust;
        self
    }

    /// Also sends `x-envoy-ratelimited` with an answer that is not to be retried at once, which
    /// stops Envoy's retries.
    pub fn tell_envoy(mut self, tell: bool) -> Self {
        self.rules().tells_envoy = tell;
        self
    }

    /// Its state now.
    pub fn snapshot(&self) -> ShieldSnapshot {
        self.state.guard.snapshot()
    }

    fn rules(&mut self) -> &mut Rules {
        Arc::make_mut(&mut self.rules)
    }

    fn afresh(mut self) -> Self {
        let state = State::new(&self.rules);
        #[cfg(feature = "metrics-025")]
        if let Some(metrics) = self.state.metrics.get() {
            state.metrics.get_or_init(|| metrics.afresh());
        }
        self.state = Arc::new(state);
        self
    }
}

#[cfg_attr(
    not(feature = "metrics-025"),
    allow(unused_variables, clippy::unused_self)
)]
impl State {
    fn new(rules: &Rules) -> Self {
        Self {
            guard: Arc::new(Guard::new(rules.enforce, rules.max_waiting)),
            #[cfg(feature = "metrics-025")]
            metrics: std::sync::OnceLock::new(),
        }
    }

    fn arrived(&self) {
        #[cfg(feature = "metrics-025")]
        if let Some(metrics) = self.metrics.get() {
            metrics.arrived();
        }
    }

    /// A request has begun to wait, or has ended.
    fn changed(&self, is_trouble: bool, now: impl FnOnce() -> Time) {
        #[cfg(feature = "metrics-025")]
        if let Some(metrics) = self.metrics.get() {
            metrics.follow(&self.guard, is_trouble, now());
        }
    }
}

impl Rules {
    fn priority_of(&self, path: &str) -> Priority {
        let covers = |start: &str| {
            (path.strip_prefix(start)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let matches = self.priorities.iter().filter(|(start, _)| covers(start));
        matches
            .max_by_key(|(start, _)| start.len())
            .map_or(Priority::Normal, |it| it.1)
    }
}

impl Default for Shield {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Shield {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shield").field(&self.rules).finish()
    }
}

impl<S> Layer<S> for Shield {
    type Service = ShieldService<S>;

    fn layer(&self, inner: S) -> ShieldService<S> {
        let shield = Arc::new(self.clone());
        ShieldService { inner, shield }
    }
}
