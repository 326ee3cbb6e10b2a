//! What a request that a shield let in shares with the calls that are made on its behalf.
//!
//! Down go its deadline, whether it is a retry, and whether its service can afford to wait. Up
//! come the time spent in calls, which is not the service's own, and whether any was given up.

pub(crate) mod ambient;
mod strain;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use strain::Strain;

use crate::StopReason;
use crate::sync::lock;
use crate::time::Time;

/// A handle to one request in service.
#[derive(Clone, Debug)]
pub struct Serving(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    deadline: Time,
    is_retry: bool,
    /// Its shield's, and so what tells shields apart.
    strain: Arc<Strain>,
    is_enforced: bool,
    /// The same request at a shield further out. No shield comes twice, which bounds the chain.
    outer: Option<Serving>,
    calls: Mutex<Calls>,
}

/// What a shield asks of a request's calls.
#[cfg(any(feature = "tower-05", feature = "unstable"))]
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) deadline: Time,
    pub(crate) is_retry: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Calls {
    running: u32,
    /// Since when some have been running.
    since: Time,
    took: Duration,
    gave_up: Option<GaveUp>,
}

/// How a call failed, from the least reason for the caller above to hold back to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GaveUp {
    /// It ran out of time or room before it could be retried.
    Early,
    /// Its retries failed too, which may have been chance.
    AfterRetries,
    /// It was told not to retry, or may have been acted on.
    ForGood,
}

impl GaveUp {
    fn of(reason: StopReason, attempts: u32) -> Option<Self> {
        Some(match reason {
            StopReason::NotRetryable => return None,
            // Its policy leaves retries to others.
            StopReason::AttemptsExhausted if attempts == 1 => return None,
            StopReason::NotRepeatable => Self::ForGood,
            _ if attempts <= 1 => Self::Early,
            _ => Self::AfterRetries,
        })
    }
}

impl Serving {
    /// A shield that only watches sets no `terms`. Those of `outer` hold in any case.
    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(crate) fn new(terms: Option<Terms>, strain: Arc<Strain>, outer: Option<Self>) -> Self {
        let inherited = outer.as_ref().map_or(Time::NEVER, Self::deadline);
        Self(Arc::new(Inner {
            deadline: terms.map_or(inherited, |it| it.deadline.min(inherited)),
            is_retry: terms.is_some_and(|it| it.is_retry)
                || outer.as_ref().is_some_and(Self::is_retry),
            strain,
            is_enforced: terms.is_some(),
            outer,
            calls: Mutex::default(),
        }))
    }

    fn layers(&self) -> impl Iterator<Item = &Inner> {
        std::iter::successors(Some(self), |it| it.0.outer.as_ref()).map(|it| &*it.0)
    }

    /// Whether the shield that has this `strain` has let it in already.
    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(crate) fn has_passed(&self, strain: &Arc<Strain>) -> bool {
        self.layers().any(|it| Arc::ptr_eq(&it.strain, strain))
    }

    /// When its calls must have ended.
    pub(crate) fn deadline(&self) -> Time {
        self.0.deadline
    }

    /// Whether it, or a request further up, is a retry.
    pub fn is_retry(&self) -> bool {
        self.0.is_retry
    }

    /// Whether some shield does more than watch it.
    pub(crate) fn is_enforced(&self) -> bool {
        self.layers().any(|it| it.is_enforced)
    }

    /// Whether a call must give up rather than wait, since its service is short of workers.
    pub(crate) fn cannot_wait(&self, now: Time) -> bool {
        (self.layers()).any(|it| it.is_enforced && it.strain.turns_away(now))
    }

    pub(crate) fn call_began(&self, now: Time) {
        for mut calls in self.layers().map(|it| lock(&it.calls)) {
            if calls.running == 0 {
                calls.since = now;
            }
            calls.running += 1;
        }
    }

    /// The core has no clock when it is dropped, and so no `now`.
    pub(crate) fn call_ended(&self, failure: Option<(StopReason, u32)>, now: Option<Time>) {
        let gave_up = failure.and_then(|(reason, attempts)| GaveUp::of(reason, attempts));
        for mut calls in self.layers().map(|it| lock(&it.calls)) {
            if let Some(now) = now {
                let since = std::mem::replace(&mut calls.since, now);
                calls.took += now.since(since);
            }
            calls.running -= 1;
            calls.gave_up = calls.gave_up.max(gave_up);
        }
    }

    /// The time for which some call was running, and the gravest way in which one failed.
    #[cfg(any(feature = "tower-05", feature = "unstable"))]
    pub(crate) fn account(&self, now: Time) -> (Duration, Option<GaveUp>) {
        let calls = *lock(&self.0.calls);
        let open = (calls.running > 0).then(|| now.since(calls.since));
        (calls.took + open.unwrap_or_default(), calls.gave_up)
    }
}
