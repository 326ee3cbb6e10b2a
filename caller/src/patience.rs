//! When a call's attempts time out, for a service that must tell that from losing to a hedge.

use std::time::Duration;

use stormbreak::Policy;
use stormbreak::unstable::{CallOptions, resolved};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Patience {
    attempt_timeout: Option<Duration>,
    /// When the whole call is given up.
    until: Option<Instant>,
}

impl Patience {
    /// That of a call which starts now, and is dropped at `cutoff`.
    pub(crate) fn of_call(policy: &Policy, options: CallOptions, cutoff: Option<Instant>) -> Self {
        let (usual, now) = (resolved(policy), Instant::now());
        let deadlines = [
            options.deadline.or(usual.deadline),
            stormbreak::shield::time_left(),
        ];
        let ends = (deadlines.into_iter().flatten()).filter_map(|left| now.checked_add(left));
        Self {
            attempt_timeout: options.attempt_timeout.or(usual.attempt_timeout),
            until: ends.chain(cutoff).min(),
        }
    }

    /// The milliseconds that an attempt which starts now has, unless that is as good as for ever.
    pub(crate) fn millis(self) -> Option<u32> {
        let left = self
            .until
            .map(|at| at.saturating_duration_since(Instant::now()));
        let least = left.into_iter().chain(self.attempt_timeout).min()?;
        least.as_millis().try_into().ok()
    }
}
