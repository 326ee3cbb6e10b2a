//! A layer for servers, which sheds load, passes deadlines down and stops retries multiplying.

mod carry;
mod service;
mod wire;

use std::fmt;
use std::sync::Arc;

pub use carry::{Carried, carry, time_left};
pub use service::{ShieldFuture, ShieldService};
use tower_layer::Layer;

use crate::guard::Guard;
pub use crate::guard::{Priority, ShieldSnapshot};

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
/// Clones share their state, so set it up before you clone it.
#[derive(Clone)]
#[must_use]
pub struct Shield {
    guard: Arc<Guard>,
    rules: Rules,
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
        Self::afresh(Rules {
            enforce: true,
            max_waiting: Guard::MAX_WAITING,
            trusts_headers: true,
            tells_envoy: false,
            priorities: Vec::new(),
        })
    }

    /// With `false`, it counts what it would have done, and changes nothing.
    pub fn enforce(self, enforce: bool) -> Self {
        Self::afresh(Rules {
            enforce,
            ..self.rules
        })
    }

    /// The most requests that may wait at once, 1,000 unless set.
    pub fn max_waiting(self, max_waiting: u32) -> Self {
        Self::afresh(Rules {
            max_waiting,
            ..self.rules
        })
    }

    /// Ranks `path` and all the paths below it. Of several that match, the longest holds.
    pub fn priority(mut self, path: &str, priority: Priority) -> Self {
        self.rules
            .priorities
            .push((path.trim_end_matches('/').into(), priority));
        self
    }

    /// With `false`, as suits a service at the edge, it reads no header of a request, and answers
    /// in none of our own.
    pub fn trust_headers(mut self, trust: bool) -> Self {
        self.rules.trusts_headers = trust;
        self
    }

    /// Also sends `x-envoy-ratelimited` with an answer that is not to be retried at once, which
    /// stops Envoy's retries.
    pub fn tell_envoy(mut self, tell: bool) -> Self {
        self.rules.tells_envoy = tell;
        self
    }

    /// Its state now.
    pub fn snapshot(&self) -> ShieldSnapshot {
        self.guard.snapshot()
    }

    fn afresh(rules: Rules) -> Self {
        let guard = Arc::new(Guard::new(rules.enforce, rules.max_waiting));
        Self { guard, rules }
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
