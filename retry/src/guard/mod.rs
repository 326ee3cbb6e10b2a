//! The shield's decisions: whether a request is served now, later or never, and what its caller is
//! told. It does no I/O and reads no clock of its own.
//!
//! How many requests a route can have in hand is found by the adaptive gate's own limit, so the
//! gate's four guarantees hold here too. Its evidence is callers that leave, or run out of time,
//! while the service itself keeps them waiting. Errors do not count: serving fewer requests would
//! not mend them. Nor does a caller's word: its deadline ends only its own wait, and its saying that
//! it is a retry only puts it further back.

mod advice;
mod evidence;
mod visit;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use advice::Advice;
use advice::Adviser;
#[cfg(feature = "tower-05")]
pub(crate) use evidence::Ending;
pub use visit::{Entry, Visit};

use crate::Gate;
use crate::gate::SharedGate;
use crate::serving::Strain;

/// How a route ranks in an overload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Never held or refused, as suits a health check.
    Exempt,
    /// Served before any other that it shares workers with.
    High,
    /// What every route has unless you say otherwise.
    #[default]
    Normal,
    /// Refused while any other that it shares workers with has to wait.
    Low,
}

/// What is known of a request when it arrives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Incoming {
    /// Tells the routes apart.
    pub endpoint: u64,
    /// How long its caller says that it will wait.
    pub time_left: Option<Duration>,
    /// Whether its caller says that it is a retry.
    pub is_retry: bool,
    /// Its route's.
    pub priority: Priority,
}

/// A shield's state at one moment. Under `enforce(false)`, it counts what would have been done.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ShieldSnapshot {
    /// Requests in service, exempt ones aside.
    pub in_flight: u32,
    /// The most that it now allows in service, over the routes that it limits, if any.
    pub limit: Option<u32>,
    /// Requests in its line.
    pub waiting: u32,
    /// Requests that have had to wait.
    pub held: u64,
    /// Requests refused for lack of room.
    pub refused: u64,
    /// Requests refused since their caller's time was up.
    pub expired: u64,
    /// Answers that told the caller not to retry.
    pub retries_forbidden: u64,
    /// Calls that gave up rather than wait, since the service was short of workers.
    pub calls_cut_short: u64,
}

/// One service's shield.
#[derive(Debug)]
pub struct Guard {
    enforce: bool,
    max_waiting: u32,
    gate: SharedGate,
    strain: Arc<Strain>,
    adviser: Adviser,
    /// For `High` and `Normal`, until when a request of theirs has shown that they are short of room.
    contested_until: [AtomicU64; 2],
    refused: AtomicU64,
    expired: AtomicU64,
}

impl Guard {
    /// The most requests that may wait at once, unless it is set.
    pub const MAX_WAITING: u32 = 1000;

    /// A shield that has seen nothing. Without `enforce` it only counts.
    pub fn new(enforce: bool, max_waiting: u32) -> Self {
        // A server's limit is never less than one request, so it has no use for rests.
        let rule = Gate::adaptive().max_wait(Duration::ZERO);
        let gate = SharedGate::default();
        let _nobody_waits_yet = gate.configure(rule.enforce(enforce).max_waiting(max_waiting).rule);
        Self {
            enforce,
            max_waiting,
            gate,
            strain: Arc::default(),
            adviser: Adviser::default(),
            contested_until: Default::default(),
            refused: AtomicU64::new(0),
            expired: AtomicU64::new(0),
        }
    }

    /// Its state now.
    pub fn snapshot(&self) -> ShieldSnapshot {
        let gate = self.gate.snapshot();
        ShieldSnapshot {
            in_flight: gate.in_flight,
            limit: gate.limit,
            waiting: gate.waiting,
            held: gate.held,
            refused: gate.refused + self.refused.load(Relaxed),
            expired: self.expired.load(Relaxed),
            retries_forbidden: self.adviser.forbidden.load(Relaxed),
            calls_cut_short: self.strain.turned_away.load(Relaxed),
        }
    }
}
