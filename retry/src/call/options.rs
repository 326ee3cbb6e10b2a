//! What sets one call apart from the others through its policy.

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::gate::Request;
use crate::policy::{NO_LIMIT, Shared};
use crate::time::{Time, nanos};

/// What sets one call apart from the others through its policy.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallOptions {
    /// Seeds the jitter. Without one it comes from entropy.
    pub seed: Option<u64>,
    /// Tells the gate which of the destination's endpoints the call is for.
    pub endpoint: Option<u64>,
    /// Replaces the policy's `max_attempts`.
    pub max_attempts: Option<u32>,
    /// Replaces the policy's `attempt_timeout`.
    pub attempt_timeout: Option<Duration>,
    /// Replaces the policy's `deadline`.
    pub deadline: Option<Duration>,
}

/// The options in under half the space, since every call's future carries them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) endpoint: u64,
    max_attempts: Option<NonZeroU64>,
    attempt_timeout: Limit,
    deadline: Limit,
}

/// The call's own limit, or `None` for its policy's. It is kept as one more than its nanoseconds.
#[derive(Clone, Copy, Debug)]
struct Limit(Option<NonZeroU64>);

impl Limit {
    #[inline]
    fn new(limit: Option<Duration>) -> Self {
        Self(limit.map(|limit| NonZeroU64::MIN.saturating_add(nanos(limit))))
    }

    #[inline]
    fn or(self, policys: &AtomicU64) -> u64 {
        match self.0.map(NonZeroU64::get) {
            None => policys.load(Relaxed),
            Some(NO_LIMIT) => NO_LIMIT,
            Some(one_more) => one_more - 1,
        }
    }
}

impl Limits {
    #[inline]
    pub(super) fn new(options: &CallOptions) -> Self {
        let at_least_one =
            |attempts: u32| NonZeroU64::new(attempts.into()).unwrap_or(NonZeroU64::MIN);
        Self {
            endpoint: options.endpoint.unwrap_or_default(),
            max_attempts: options.max_attempts.map(at_least_one),
            attempt_timeout: Limit::new(options.attempt_timeout),
            deadline: Limit::new(options.deadline),
        }
    }

    pub(super) fn shorten(&mut self, left: Duration, shared: &Shared) {
        if nanos(left) < self.deadline(shared) {
            self.deadline = Limit::new(Some(left));
        }
    }

    pub(super) fn max_attempts(&self) -> Option<u32> {
        self.max_attempts?.get().try_into().ok()
    }

    /// In nanoseconds, as is [`deadline`](Self::deadline).
    #[inline]
    pub(super) fn attempt_timeout(&self, shared: &Shared) -> u64 {
        self.attempt_timeout.or(&shared.attempt_timeout)
    }

    #[inline]
    pub(super) fn deadline(&self, shared: &Shared) -> u64 {
        self.deadline.or(&shared.deadline)
    }

    /// What the gate is told of a call.
    pub(super) fn request(&self, shared: &Shared, deadline: Time, attempts: u32) -> Request {
        let seconds = |limit| match limit {
            NO_LIMIT => f64::INFINITY,
            _ => limit as f64 * 1e-9,
        };
        let usual = (shared.attempt_timeout.load(Relaxed)).min(shared.deadline.load(Relaxed));
        let patience = self.deadline(shared);
        Request {
            endpoint: self.endpoint,
            deadline,
            attempts,
            precedence: None,
            is_queued: false,
            patience: seconds(patience),
            allowance: seconds(self.attempt_timeout(shared).min(patience)),
            usual_allowance: seconds(usual),
        }
    }
}
