//! A token bucket in front of a service's queue.

use std::time::Duration;

use crate::bounds;
use crate::model::RateLimit;
use crate::time::{Nanos, SECOND, nanos};

#[derive(Debug)]
pub(super) struct Limiter {
    pub(super) retry_after: Option<Duration>,
    /// The time in which one token is earned.
    interval: Nanos,
    /// When the bucket will be full again. One number is its whole state, as in GCRA.
    full_at: Nanos,
}

impl Limiter {
    pub(super) fn new(limit: RateLimit) -> Self {
        Self {
            retry_after: limit.retry_after,
            interval: ((SECOND as f64 / limit.per_second) as Nanos).min(nanos(bounds::RUN)),
            full_at: 0,
        }
    }

    /// Takes a token if there is one. The bucket holds a second's worth, and at least one.
    #[inline]
    pub(super) fn admits(&mut self, now: Nanos) -> bool {
        let full_at = self.full_at.max(now).saturating_add(self.interval);
        let admits = full_at - now <= SECOND.max(self.interval);
        if admits {
            self.full_at = full_at;
        }
        admits
    }
}
