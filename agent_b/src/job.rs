//! A request that has yet to be answered.

use std::time::Duration;

use stormbreak_measure::line::RequestOutcome;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::behalf::Behalf;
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
    /// `None` unless a shield let it in.
    pub(crate) behalf: Option<Behalf>,
    pub(crate) reply: oneshot::Sender<Ended>,
}

impl Job {
    /// Answers it as of `at`. The answer then takes `delay` to arrive.
    pub(crate) fn end(self, fate: Fate, at: Instant, delay: Duration) {
        if let Err(mut unclaimed) = self.reply.send(Ended::new(self.visit, fate, at, delay)) {
            unclaimed.visit.backlog = matches!(fate, Fate::Dropped);
        }
    }
}

/// An answer on its way. The visit goes along so that the request's own task writes it down, before
/// it answers. Unless it is [delivered](Self::deliver), its caller is taken to have gone.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) fate: Fate,
    pub(crate) due: Instant,
    visit: Visit,
}

impl Ended {
    pub(crate) fn new(mut visit: Visit, fate: Fate, at: Instant, delay: Duration) -> Self {
        let outcome = match fate {
            Fate::Success => RequestOutcome::Success,
            Fate::Failure(..) | Fate::HopFailed => RequestOutcome::Failure,
            Fate::QueueFull(_) => RequestOutcome::QueueFull,
            Fate::RateLimited(_) => RequestOutcome::RateLimited,
            Fate::Dropped => RequestOutcome::Dropped,
        };
        let due = at + delay;
        (visit.end, visit.abandoned) = (Some((outcome, due)), true);
        Self { fate, due, visit }
    }

    pub(crate) fn deliver(mut self) -> Fate {
        self.visit.abandoned = false;
        self.fate
    }

    /// The service is stopping before it is due.
    pub(crate) fn withhold(mut self) -> Fate {
        (self.visit.end, self.visit.abandoned) = (None, false);
        Fate::Dropped
    }
}
