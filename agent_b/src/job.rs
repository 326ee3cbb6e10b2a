//! A request that has yet to be answered.

use std::time::Duration;

use stormbreak_measure::line::RequestOutcome;
use tokio::sync::oneshot;

use crate::faults::{FailWith, Step};
use crate::visit::Visit;

/// What a request gets. A duration is for `Retry-After`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fate {
    Success,
    Failure(FailWith, Option<Duration>),
    HopFailed,
    QueueFull(Option<Duration>),
    RateLimited(Option<Duration>),
    Dropped,
}

/// Answering or dropping it wakes its caller, so neither is done under a lock.
#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) visit: Visit,
    pub(crate) step: Option<Step>,
    /// The visit goes along so that the request's own task writes it down, before it answers.
    pub(crate) reply: oneshot::Sender<(Fate, Visit)>,
}

impl Job {
    pub(crate) fn end(mut self, fate: Fate, latency: Duration) {
        let outcome = match fate {
            Fate::Success => RequestOutcome::Success,
            Fate::Failure(..) | Fate::HopFailed => RequestOutcome::Failure,
            Fate::QueueFull(_) => RequestOutcome::QueueFull,
            Fate::RateLimited(_) => RequestOutcome::RateLimited,
            Fate::Dropped => RequestOutcome::Dropped,
        };
        self.visit.end = Some((outcome, latency));
        if let Err((_, mut unclaimed)) = self.reply.send((fate, self.visit)) {
            unclaimed.abandoned = true;
            unclaimed.backlog = outcome == RequestOutcome::Dropped;
        }
    }
}
